// libwebp directly: OpenCV ignores WebP's orientation tag, and refuses animations, whose first frame serves here.
#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "io/error.hpp"
#include "io/image/formats.hpp"

namespace imk::io {

Decoded decode_webp(std::string_view bytes, const ImageReading& reading) {
  const auto require = [](bool sound) {
    if (!sound) throw BadImage("the WebP data is cut short or damaged");
  };
  const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> container(WebPDemux(&data), WebPDemuxDelete);
  WebPIterator frame{};
  require(container && WebPDemuxGetFrame(container.get(), 1, &frame) != 0);
  thread_local Canvas canvas;
  Decoded decoded{canvas.image(checked_size(frame.width, frame.height, kBytesPerPixel, reading), CV_8UC3)};
  require(WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size, decoded.rgb.data, 3 * decoded.rgb.total(),
                            3 * frame.width) != nullptr);
  if (WebPChunkIterator exif{}; WebPDemuxGetChunk(container.get(), "EXIF", 1, &exif) != 0) {
    decoded.orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  }
  return decoded;
}

}  // namespace imk::io
