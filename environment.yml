# Everything that imk builds and runs with, without root. See docs/install.md.
name: imk
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - c-compiler
  - cmake
  - make
  - pkg-config
  - python
  - pip
  - openmpi
  - hdf5
  - libopencv=*=headless*
  - eigen
  - libsvm
  - libhwy
  - cli11
  - fmt
  - nlohmann_json
  - tomlplusplus
  - libarchive
  - zlib
  - xxhash
  - libjpeg-turbo
  - libpng
  - libtiff
  - libwebp-base
  - libexif
  - glib
  - onnxruntime-cpp=*=*cpu*
