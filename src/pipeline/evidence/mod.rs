//! What checkrein saw for itself, each piece tied to the content that it judged.

pub mod failures;
pub mod filing;
mod parts;
pub mod report;
pub mod reviews;
pub mod verify;
mod work;

pub use crate::pipeline::evidence::work::Breach;
pub use crate::pipeline::evidence::work::Version;
pub use crate::pipeline::evidence::work::Work;
