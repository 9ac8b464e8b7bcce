//! Lets the workspace's masker make `Masked` values.

use devhelp_base::masked::Mask;

use crate::secrets::Masker;

impl Mask for Masker {
    fn mask(&self, text: &str) -> String {
        Masker::mask(self, text)
    }
}
