//! Reads `--since` and `--until` as people write them, in their own time zone.

use anyhow::Result;
use devhelp_proto::bad_input;
use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, Timestamp, ZonedDateTime};

/// Both ends, in RFC 3339.
pub fn between(
    since: Option<&str>,
    until: Option<&str>,
    now: &ZonedDateTime,
) -> Result<(Option<String>, Option<String>)> {
    let start = since.map(|text| instant(text, now)).transpose()?;
    let end = |text: &str| match (text.parse::<Date>(), clock(text), &start) {
        (Ok(day), ..) if !text.contains(':') => instant(&day.tomorrow()?.to_string(), now),
        (_, Some(time), Some(start)) => {
            let same_day = start.with().time(time).build()?;
            Ok(if same_day < *start {
                same_day.tomorrow()?
            } else {
                same_day
            })
        }
        _ => instant(text, now),
    };
    let end = until.map(end).transpose()?;
    if start.as_ref().zip(end.as_ref()).is_some_and(|(start, end)| start > end) {
        bad_input!("`--until` is before `--since`. Swap them");
    }
    let text = |time: ZonedDateTime| time.timestamp().to_string();
    Ok((start.map(text), end.map(text)))
}

fn instant(text: &str, now: &ZonedDateTime) -> Result<ZonedDateTime> {
    let zone = || now.time_zone().clone();
    let dated = || text.parse::<DateTime>().ok()?.to_zoned_datetime(zone()).ok();
    let last_time_it_was = || {
        let today = now.with().time(clock(text)?).build().ok()?;
        if today > *now {
            today.yesterday().ok()
        } else {
            Some(today)
        }
    };
    let ago = || now.checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let exact = text
        .parse::<Timestamp>()
        .ok()
        .map(|time| time.to_zoned_datetime(zone()));
    match exact.or_else(dated).or_else(last_time_it_was).or_else(ago) {
        Some(time) => Ok(time),
        None => bad_input!("`{text}` is no time. Write `2h`, `01:30`, `2027-01-31` or `2027-01-31 01:30`"),
    }
}

fn clock(text: &str) -> Option<Time> {
    ["%H:%M", "%H:%M:%S", "%I%p"]
        .into_iter()
        .find_map(|format| Time::strptime(format, text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_is_read_from_its_start() {
        let now = "2027-03-10T02:00:00Z"
            .parse::<Timestamp>()
            .unwrap()
            .to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let read =
            |since, until| between(Some(since), Some(until), &now).map(|ends| [ends.0.unwrap(), ends.1.unwrap()]);
        assert_eq!(
            read("1:30", "02:30").unwrap(),
            ["2027-03-10T01:30:00Z", "2027-03-10T02:30:00Z"]
        );
        assert_eq!(
            read("11pm", "1am").unwrap(),
            ["2027-03-09T23:00:00Z", "2027-03-10T01:00:00Z"]
        );
        assert_eq!(
            read("2027-03-01", "2027-03-01").unwrap(),
            ["2027-03-01T00:00:00Z", "2027-03-02T00:00:00Z"]
        );
        assert!(read("1h", "2h").is_err());
    }
}
