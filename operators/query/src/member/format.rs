//! The form in which the API server sends the items of one list.

use pennant_runtime::Kind;

use crate::{json_path::JsonPath, pages::Heading};

#[derive(Debug)]
pub struct ListFormat {
    pub kind: Kind,
    /// Empty if the items are objects, and not the rows of a table.
    pub headings: Vec<Heading>,
    /// `None` unless the kind is a custom resource whose CRD can be read.
    pub date_columns: Option<Vec<DateColumn>>,
    pub has_whole_objects: bool,
}

/// A printer column that is shown as an age.
#[derive(Debug)]
pub struct DateColumn {
    pub name: String,
    /// Where its timestamp is.
    pub path: JsonPath,
}
