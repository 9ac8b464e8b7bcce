//! How `--json` prints the fields whose generated types do not suit JSON. `build.rs` attaches these functions.

use serde::{Serialize, Serializer};

pub fn lossy_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

/// An enum value that is unspecified or unknown is printed as `null`.
pub fn enum_name<E: TryFrom<i32> + Serialize, S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
    match E::try_from(*number) {
        Ok(value) if *number != 0 => value.serialize(serializer),
        _ => serializer.serialize_none(),
    }
}
