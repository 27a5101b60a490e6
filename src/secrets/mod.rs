//! What is secret, and how it is kept out of what a model sees and what gets committed.

pub mod home;
pub mod known;
mod shapes;
pub mod values;

pub use crate::secrets::shapes::masked;
