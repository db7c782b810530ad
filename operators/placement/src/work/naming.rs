//! How a Work's name and label tie it to its placement.

use pennant_api::{
    Labels,
    names::{PLACEMENT_LABEL, member_namespace},
};
use pennant_runtime::Key;

const PART_SEPARATOR: &str = ".part-";

/// Where the placement's Work with this number lies for a cluster.
pub fn key(placement: &Key, cluster: &str, number: u32) -> Key {
    Key::new(member_namespace(cluster), name(placement, number))
}

/// The labels of a placement's Works.
pub fn labels(placement: &Key) -> Labels {
    Labels::from([(PLACEMENT_LABEL.into(), placement.name.clone())])
}

/// The placement that a Work's labels name.
pub fn placement(labels: &Labels) -> Option<Key> {
    labels.get(PLACEMENT_LABEL).map(|name| Key::new("", name))
}

/// The placement that a Work of this name would belong to.
pub fn placement_by_name(work: &str) -> Key {
    Key::new("", work.rsplit_once(PART_SEPARATOR).map_or(work, |(placement, _)| placement))
}

/// The first Work has the placement's name, and further ones end in `.part-2` and so on.
fn name(placement: &Key, number: u32) -> String {
    match number {
        0 => placement.name.clone(),
        _ => format!("{}{PART_SEPARATOR}{}", placement.name, u64::from(number) + 1),
    }
}

/// The number of the placement's Work that has this name.
pub fn number(placement: &Key, work: &str) -> Option<u32> {
    let suffix = work.strip_prefix(&placement.name)?;
    let part = if suffix.is_empty() { 1 } else { suffix.strip_prefix(PART_SEPARATOR)?.parse::<u16>().ok()? };
    let number = u32::from(part.checked_sub(1)?);
    if name(placement, number) == work { Some(number) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_a_placement_would_give_is_one_of_its_works() {
        let placement = &Key::new("", "a");
        assert_eq!([0, 1, 11].map(|part| number(placement, &name(placement, part))), [Some(0), Some(1), Some(11)]);
        for other in ["a-copy", "a.part-1", "a.part-0", "a.part-02", "a.part-", "b"] {
            assert_eq!(number(placement, other), None, "{other}");
        }
    }
}
