//! Names that an earlier release exported.

#[deprecated(note = "renamed to `ResourceAnswer`")]
pub type Outcome = super::content::ResourceAnswer;
