//! Reads a picture for a model, if it is one that every provider takes.

use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use devhelp_base::files::Image;
use imagesize::ImageType;

use super::FileOpOutput;

/// In base64 this is 5 MB, which is Anthropic's limit.
const MAX_BYTES: u64 = 3_750_000;
const MAX_SIDE_PIXELS: usize = 8000;

/// `None` unless `start` begins a PNG, JPEG, GIF or WebP file.
pub fn media_type(start: &[u8]) -> Option<&'static str> {
    // A text file can begin with the same letters as a GIF.
    if !start.contains(&0) {
        return None;
    }
    match imagesize::image_type(start).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}

pub fn read(file: impl Read, media_type: &str) -> io::Result<FileOpOutput> {
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(
            "the image is over the limit of 3.75 MB. Use a smaller copy",
        ));
    }
    let size = imagesize::blob_size(&bytes).map_err(|_| io::Error::other("the image is damaged"))?;
    if size.width.max(size.height) > MAX_SIDE_PIXELS {
        return Err(io::Error::other(format!(
            "the image is over the limit of {MAX_SIDE_PIXELS} pixels a side. Use a smaller copy"
        )));
    }
    Ok(FileOpOutput {
        text: format!("[an image of {} by {} pixels]", size.width, size.height),
        image: Some(Image {
            media_type: media_type.to_owned(),
            base64: BASE64_STANDARD.encode(bytes),
        }),
        file: None,
    })
}
