#ifdef IMK_ONNX_RUNTIME
#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <mutex>

#include "pipeline/features/network/sessions.hpp"

namespace imk {
namespace {

constexpr const char* kCudaProvider = "CUDAExecutionProvider";

// The library that IMK_GPU_PROVIDER names, or else a provider's library beside the engine's.
std::filesystem::path provider_library() {
  if (const char* named = std::getenv("IMK_GPU_PROVIDER"); named != nullptr && *named != '\0') {
    if (std::filesystem::is_regular_file(named)) return std::filesystem::absolute(named);
    throw std::invalid_argument(
        fmt::format("IMK_GPU_PROVIDER names {}, which is no file; correct it or unset it", named));
  }
  Dl_info engine{};
  dladdr(OrtGetApiBase(), &engine);
  const std::filesystem::path folder = std::filesystem::canonical(engine.dli_fname).parent_path();
  for (const char* name : {"libonnxruntime_providers_cuda.so", "libonnxruntime_providers_webgpu.so"}) {
    if (std::filesystem::exists(folder / name)) return folder / name;
  }
  throw std::invalid_argument(fmt::format(
      "the network engine has no GPU provider; get one with 'get-engine.sh {} --gpu cuda', or with '--gpu webgpu' for "
      "other GPUs than NVIDIA's",
      folder.string()));
}

void register_provider(Ort::Env& environment) {
  const std::filesystem::path library = provider_library();
  try {
    environment.RegisterExecutionProviderLibrary("gpu", library);
  } catch (const Ort::Exception& error) {
    const auto lacks = [&](const char* name) { return std::string_view(error.what()).find(name) != std::string::npos; };
    const char* fix = "get it again with get-engine.sh";
    if (lacks(": libcu")) fix = "load the modules of CUDA 13 and cuDNN 9, or put their libraries on LD_LIBRARY_PATH";
    if (lacks(": libcuda.so")) fix = "this machine has no NVIDIA driver, so run on a GPU node, or give --device cpu";
    throw std::invalid_argument(fmt::format("{} cannot be loaded ({}); {}", library.string(), one_line(error), fix));
  }
}

}  // namespace

std::string add_gpu(Ort::Env& environment, std::size_t place, Ort::SessionOptions& options) {
  static std::mutex mutex;
  static bool is_registered = false;
  const std::lock_guard lock(mutex);
  if (!is_registered) register_provider(environment);
  is_registered = true;

  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices,
                [](const auto& device) { return std::string_view(device.EpName()) == "CPUExecutionProvider"; });
  if (devices.empty()) {
    throw std::invalid_argument(fmt::format(
        "{} finds no device. Run on a node with a GPU, and ask for it, as with submit.sh --gpus-per-node; check "
        "CUDA_VISIBLE_DEVICES, and that the driver suits CUDA 13 or Vulkan; or give --device cpu",
        provider_library().filename().string()));
  }
  const Ort::ConstEpDevice device = devices[place % devices.size()];
  std::unordered_map<std::string, std::string> settings;
  // CUDA would otherwise time its convolutions to choose among them, and shorten the floats of its products.
  if (std::string_view(device.EpName()) == kCudaProvider)
    settings = {{"cudnn_conv_algo_search", "HEURISTIC"}, {"use_tf32", "0"}};
  options.AppendExecutionProvider_V2(environment, {device}, settings);
  options.SetDeterministicCompute(true);
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  const Ort::ConstHardwareDevice hardware = device.Device();
  const std::string name = hardware.Type() == OrtHardwareDeviceType_CPU
                               ? "a software device"
                               : fmt::format("device {:04x}:{:04x}", hardware.VendorId(), hardware.DeviceId());
  return fmt::format("{} of {}", name, device.EpName());
}

}  // namespace imk

#endif
