//! Proof that a value's secrets have been masked.
//!
//! The audit log, the session store and a model's transcript take only [`Masked`] values, so forgetting to mask
//! one is a compile error.

use std::ops::Deref;

use serde::Serialize;
use serde_json::Value;

/// Replaces the secrets in a text.
pub trait Mask {
    fn mask(&self, text: &str) -> String;
}

/// A value whose free text can be masked in place. Ids, and other fields that devhelp made, are left alone.
pub trait Maskable {
    fn mask_with(&mut self, masker: &dyn Mask);
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Masked<T>(T);

/// The only reasons for which a value may skip masking.
pub enum Exemption {
    /// It holds only devhelp's own words, ids and digests.
    OwnWords,
    /// A model wrote it, and a model is sent only masked text. A provider also wants its reply back unchanged.
    ModelsWords,
    /// It was masked before it was stored, and has been read back.
    Stored,
    /// It is a command's output, and has passed a mask that also finds secrets split between two pieces.
    MaskedAsStream,
    /// It is the output of the user's own `devhelp run`, which goes to their terminal and nowhere else.
    OnlyForTerminal,
}

impl<T: Maskable> Masked<T> {
    pub fn new(mut value: T, masker: &dyn Mask) -> Self {
        value.mask_with(masker);
        Self(value)
    }
}

impl<T> Masked<T> {
    /// The reason is not used. It is there for the reader, and so that a search finds each kind of exemption.
    pub fn exempt(value: T, _: Exemption) -> Self {
        Self(value)
    }

    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Masked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Maskable for String {
    fn mask_with(&mut self, masker: &dyn Mask) {
        *self = masker.mask(self);
    }
}

impl<T: Maskable> Maskable for Option<T> {
    fn mask_with(&mut self, masker: &dyn Mask) {
        if let Some(value) = self {
            value.mask_with(masker);
        }
    }
}

impl<T: Maskable> Maskable for Vec<T> {
    fn mask_with(&mut self, masker: &dyn Mask) {
        for item in self {
            item.mask_with(masker);
        }
    }
}

impl Maskable for Value {
    fn mask_with(&mut self, masker: &dyn Mask) {
        match self {
            Self::String(text) => text.mask_with(masker),
            Self::Array(items) => items.mask_with(masker),
            Self::Object(fields) => {
                for field in fields.values_mut() {
                    field.mask_with(masker);
                }
            }
            Self::Null | Self::Bool(_) | Self::Number(_) => {}
        }
    }
}
