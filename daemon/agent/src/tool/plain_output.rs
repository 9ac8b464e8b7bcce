//! Takes out of a command's output what only a terminal needs: colours and progress meters.

use std::sync::LazyLock;

use regex::Regex;

/// What shows that a line which a carriage return overwrites was a meter, and not a line of an old Mac's file.
static METER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9] ?(%|[kKMG]i?B)|[0-9]/[0-9]|[0-9]:[0-9]{2}|[⠁-⣿━█]|\x1b\[[0-2]?K|\[[=#]").unwrap()
});
/// A meter as tools print it when they cannot overwrite it.
static METER_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let bars = r"[━█]{3}.*[0-9] ?(%|[kKMG]i?B)|[0-9]%\|[ █▏▎▍▌▋▊▉#]+\||\[=*> *\] +[0-9]";
    Regex::new(&format!(r"{bars}|^Progress( \([0-9]+\))?: |^ *[0-9]+K( \.{{10}}){{5}}")).unwrap()
});

pub fn plain(output: &str) -> String {
    // Most output is plain, and then no pattern is even compiled.
    if !output.contains(['\x1b', '\r', '━', '█'])
        && !["Progress", "> ", "%|", "K ."].iter().any(|sign| output.contains(sign))
    {
        return output.to_owned();
    }
    let mut lines: Vec<String> = Vec::new();
    let mut follows_meter = false;
    for line in output.split('\n') {
        let line = last_state(line.trim_end_matches('\r'));
        let is_meter = METER_LINE.is_match(&line);
        if is_meter && follows_meter {
            lines.pop();
        }
        follows_meter = is_meter;
        lines.push(line);
    }
    lines.join("\n")
}

fn last_state(line: &str) -> String {
    let states = line
        .split('\r')
        .map(|state| anstream::adapter::strip_str(state).to_string());
    if line.contains('\r') && METER.is_match(line) {
        return states.rev().find(|state| !state.trim().is_empty()).unwrap_or_default();
    }
    states.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meters_and_colours_go_and_data_stays() {
        let push = "Writing objects:  50% (1/2)\rWriting objects: 100% (2/2), done.\r\n\x1b[31merror\x1b[0m: refused\n";
        assert_eq!(plain(push), "Writing objects: 100% (2/2), done.\nerror: refused\n");
        assert_eq!(
            plain("Progress (1): 2 kB\nProgress (1): 4 kB\nDone\n"),
            "Progress (1): 4 kB\nDone\n"
        );
        assert_eq!(plain("name,age\rann,3\r"), "name,age\nann,3");
        assert_eq!(plain("a\t50%\r\nb\t60%\r\n"), "a\t50%\nb\t60%\n");
    }
}
