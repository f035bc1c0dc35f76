// Uses libwebp directly: OpenCV ignores WebP's orientation tag, and refuses animations. imk reads their first frame.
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
  const bool alpha = frame.has_alpha != 0 && !reading.before_format_4;
  const int channels = alpha ? 4 : 3;
  const cv::Size size = checked_size(frame.width, frame.height, kBytesPerPixel + (alpha ? kBytesPerAlpha : 0), reading);
  thread_local Canvas canvas;
  const cv::Mat pixels = canvas.image(size, CV_8UC(channels));
  const auto decode = alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  require(decode(frame.fragment.bytes, frame.fragment.size, pixels.data, channels * pixels.total(),
                 channels * frame.width) != nullptr);
  Decoded decoded = alpha ? from_rgba(pixels) : Decoded{pixels};
  if (WebPChunkIterator exif{}; WebPDemuxGetChunk(container.get(), "EXIF", 1, &exif) != 0) {
    decoded.orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  }
  return decoded;
}

}  // namespace imk::io
