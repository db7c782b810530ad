//! How far a log has been printed, so that a stream which is opened again neither repeats nor skips a line.

use chrono::{DateTime, Utc};

#[derive(Default)]
pub struct Cursor {
    /// The time of the last line, and how many lines in a row had it.
    last: Option<(DateTime<Utc>, usize)>,
    /// While a new stream repeats what was printed: how many lines with that time are still to come.
    repeats: Option<usize>,
}

impl Cursor {
    /// Where the next stream should begin. The kubelet takes whole seconds, so it sends some lines again.
    pub fn resume(&mut self) -> Option<DateTime<Utc>> {
        let (time, count) = self.last?;
        self.repeats = Some(count);
        Some(time)
    }

    pub fn is_new(&mut self, time: DateTime<Utc>) -> bool {
        match (self.last, &mut self.repeats) {
            (Some((last, _)), Some(_)) if time < last => return false,
            (Some((last, _)), Some(left @ 1..)) if time == last => {
                *left -= 1;
                return false;
            }
            _ => self.repeats = None,
        }
        let earlier = self.last.filter(|(last, _)| *last == time).map_or(0, |(_, count)| count);
        self.last = Some((time, earlier + 1));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wherever_a_stream_breaks_each_line_is_printed_once() {
        let log = [1, 2, 2, 2, 3, 3, 5].map(DateTime::from_timestamp_nanos);
        for cut in 0..=log.len() {
            let mut cursor = Cursor::default();
            let mut printed = Vec::new();
            for stream in [&log[..cut], &log[..cut / 2], &log] {
                cursor.resume();
                printed.extend((0..stream.len()).filter(|line| cursor.is_new(stream[*line])));
            }
            assert_eq!(printed, Vec::from_iter(0..log.len()), "cut after {cut}");
        }
    }
}
