//! How far a log has been printed, so that a stream which is opened again neither repeats nor skips a line.

use chrono::{DateTime, Utc};

#[derive(Default)]
pub struct Cursor {
    /// The latest time of any line, and how many had it. A container's two outputs are not quite in order.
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
        match &mut self.last {
            Some((last, _)) if time < *last => {}
            Some((last, count)) if time == *last => *count += 1,
            last => *last = Some((time, 1)),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_ends_out_of_order_is_not_repeated() {
        let mut cursor = Cursor::default();
        let log = [5, 4].map(DateTime::from_timestamp_nanos);
        assert_eq!(log.map(|time| cursor.is_new(time)), [true; 2]);
        cursor.resume();
        assert_eq!(log.map(|time| cursor.is_new(time)), [false; 2]);
    }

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
