//! Makes text fit a number of columns and lines.

use chrono::TimeDelta;
use console::{Alignment, measure_text_width, pad_str, truncate_str};

/// The text may have colours.
pub fn cut(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width { text.into() } else { truncate_str(text, width, "…").into() }
}

/// Exactly so wide.
pub fn cell(text: &str, width: usize) -> String {
    pad_str(&cut(text, width), width, Alignment::Left, None).into()
}

/// At most so many indented lines, the last of which shows if more was to come.
pub fn wrap(text: &str, indent: usize, width: usize, most: usize) -> Vec<String> {
    let room = width.saturating_sub(indent).max(2);
    // Names and commands have hyphens, and should stay in one piece.
    let options = textwrap::Options::new(room).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut lines: Vec<String> = textwrap::wrap(text, options).into_iter().map(Into::into).collect();
    if lines.len() > most {
        let rest = lines.split_off(most.saturating_sub(1));
        lines.push(cut(&(rest.join(" ") + " …"), room));
    }
    lines.iter().filter(|line| !line.is_empty()).map(|line| " ".repeat(indent) + line).collect()
}

/// As many whole names as fit, and then how many more there are.
pub fn names(names: &[String], width: usize, most: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for (index, name) in names.iter().enumerate() {
        let is_last_line = lines.len() >= most;
        let Some(line) = lines.last_mut() else { break };
        let left = names.len() - index - 1;
        let reserved = if is_last_line && left > 0 { format!(" +{left} more").len() } else { 0 };
        if line.is_empty() {
            line.push_str(name);
        } else if line.len() + 1 + name.len() + reserved <= width {
            *line += &format!(" {name}");
        } else if is_last_line {
            *line += &format!(" +{} more", left + 1);
            break;
        } else {
            lines.push(name.clone());
        }
    }
    lines
}

/// `45s`, `4m05s`, `3h20m`, `2d`.
pub fn span(time: TimeDelta) -> String {
    let seconds = time.num_seconds().max(0);
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..172_800 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d", seconds / 86_400),
    }
}
