//! Takes out of a command's output what only a terminal needs: colours and progress meters.

use std::sync::LazyLock;

use regex::Regex;

/// What shows that a text which a carriage return overwrites was a meter, and not a line of an old Mac's file.
static METER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9] ?(%|[kKMG]i?B)|[0-9]/[0-9]|--:--|[⠁-⣿━█]|\x1b\[[0-2]?K|\[[=#]").unwrap());
/// A meter as tools print it when they cannot overwrite it. The group is its label, which a bar chart's rows do not share.
static METER_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([^0-9━█\[]*)(?:.*(?:[━█]{3}|[0-9]%\||\[=*> *\])|\([0-9]+\): [0-9./]+ [kM]?B)").unwrap()
});
/// Fewer lines than this are kept, since they cost little.
const MIN_METER_LINES: usize = 4;

pub fn plain(output: &str) -> String {
    // Most output is plain, and then no pattern is even compiled.
    if !output.contains(['\x1b', '\r', '━', '█'])
        && !["Progress (", "=>", "%|"].iter().any(|sign| output.contains(sign))
    {
        return output.to_owned();
    }
    let lines: Vec<String> = output
        .split('\n')
        .map(|line| last_state(line.trim_end_matches('\r')))
        .collect();
    let labelled: Vec<_> = lines.iter().map(|line| (line, label_of_meter(line))).collect();

    let mut kept = Vec::new();
    for run in labelled.chunk_by(|(_, one), (_, other)| one.is_some() && one == other) {
        match run {
            [earlier @ .., (last, _)] if run.len() >= MIN_METER_LINES => {
                kept.push(format!("[{} lines of progress left out]\n{last}", earlier.len()));
            }
            _ => kept.extend(run.iter().map(|(line, _)| line.to_string())),
        }
    }
    kept.join("\n")
}

fn label_of_meter(line: &str) -> Option<&str> {
    let label = METER_LINE.captures(line)?.get(1)?.as_str().trim();
    (!label.is_empty()).then_some(label)
}

fn last_state(line: &str) -> String {
    // The library would drop a NUL, which parts the names that `find -print0` lists.
    let stripped = |state: &str| anstream::adapter::strip_str(&state.replace('\0', "␀")).to_string();
    let Some((earlier, last)) = line.rsplit_once('\r') else {
        return stripped(line);
    };
    let no_meters = earlier.split('\r').filter(|state| !METER.is_match(state));
    let states = no_meters
        .chain([last])
        .map(stripped)
        .filter(|state| !state.trim().is_empty());
    states.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meters_and_colours_go() {
        let push = "Writing objects:  50% (1/2)\rWriting objects: 100% (2/2), done.\r\n\x1b[31merror\x1b[0m: refused\n";
        assert_eq!(plain(push), "Writing objects: 100% (2/2), done.\nerror: refused\n");
        let download: String = (1..=5).map(|size| format!("Progress (1): {size} kB\n")).collect();
        assert_eq!(plain(&download), "[4 lines of progress left out]\nProgress (1): 5 kB\n");
    }

    #[test]
    fn data_stays() {
        let chart = "src ████ 60%\ndocs ███ 20%\ntests ███ 10%\nrest ███ 10%\n";
        assert_eq!(plain(chart), chart);
        assert_eq!(plain("when,n\r12:30,1\r13:00,2\r"), "when,n\n12:30,1\n13:00,2");
        assert_eq!(plain("a\t50%\r\nb\0c\t60%\r\n"), "a\t50%\nb␀c\t60%\n");
    }
}
