//! The terminal that a watch draws on.

use std::io::{self, Write};

use console::Term;

/// The alternate screen, with no cursor and no wrapping. There a resize or a pressed key leaves nothing behind.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";
const HOME: &str = "\x1b[H";
const CLEAR_REST_OF_LINE: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// The room on standard output, if that is a terminal. A column is left for the cursor, and a line for the prompt.
pub fn size() -> Option<Size> {
    let terminal = Term::stdout();
    if !terminal.is_term() || std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        return None;
    }
    let (rows, columns) = terminal.size();
    Some(Size { width: usize::from(columns).max(2) - 1, height: usize::from(rows).max(2) - 1 })
}

/// Gives the terminal back as it was when this is dropped.
pub struct Canvas {
    drawn: (Vec<String>, Option<Size>),
}

impl Canvas {
    pub fn open() -> io::Result<Self> {
        write(ENTER)?;
        Ok(Self { drawn: (Vec::new(), None) })
    }

    /// Overwrites in one write, which does not flicker.
    pub fn draw(&mut self, lines: Vec<String>, size: Size) -> io::Result<()> {
        let frame = (lines, Some(size));
        if frame != self.drawn {
            let text: String = frame.0.iter().map(|line| format!("{line}{CLEAR_REST_OF_LINE}\n")).collect();
            write(&format!("{HOME}{text}{CLEAR_BELOW}"))?;
            self.drawn = frame;
        }
        Ok(())
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        let _ = write(LEAVE);
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}
