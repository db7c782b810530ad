//! The times at which placements may change a member.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A time of the week, by the clocks of one time zone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.from != self.to",
    "message": "from and to are the same; for a whole day write from: \"00:00\" and to: \"24:00\"",
}]))]
pub struct MaintenanceWindow {
    /// The days on which it opens. Without this, every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 7))]
    pub days: Vec<Day>,
    /// When it opens, such as "22:00".
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')",
        "message": "write the time as HH:MM, from \"00:00\" to \"23:59\"",
    }]))]
    pub from: String,
    /// When it closes, such as "04:00". A time before from is on the next day.
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$')",
        "message": "write the time as HH:MM, from \"00:00\" to \"24:00\"",
    }]))]
    pub to: String,
    /// A name from the IANA database, such as Europe/Berlin. Without this, UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    // The API server's own database says whether there is such a zone.
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^[A-Z][-+_/A-Za-z0-9]*$') && self != 'Local' && \
                 timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
        "message": "write a time zone from the IANA database, such as Europe/Berlin or UTC",
    }]))]
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}
