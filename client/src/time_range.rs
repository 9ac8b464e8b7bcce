//! Reads `--since` and `--until` as people write them, in their own time zone.

use anyhow::Result;
use devhelp_proto::bad_input;
use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, Timestamp, ZonedDateTime};

/// Both ends are RFC 3339 timestamps.
pub struct TimeRange {
    pub since: Option<String>,
    pub until: Option<String>,
}

pub fn parse(since: Option<&str>, until: Option<&str>, now: &ZonedDateTime) -> Result<TimeRange> {
    let start = since.map(|text| parse_instant(text, now)).transpose()?;
    let end = until.map(|text| parse_end(text, start.as_ref(), now)).transpose()?;
    if let (Some(start), Some(end)) = (&start, &end)
        && start > end
    {
        bad_input!("`--until` is before `--since`. Swap them");
    }
    Ok(TimeRange {
        since: start.map(|time| time.timestamp().to_string()),
        until: end.map(|time| time.timestamp().to_string()),
    })
}

/// A bare date includes that whole day. A time of day means its first occurrence from `start` on.
fn parse_end(text: &str, start: Option<&ZonedDateTime>, now: &ZonedDateTime) -> Result<ZonedDateTime> {
    if let Ok(day) = text.parse::<Date>()
        && !text.contains(':')
    {
        return parse_instant(&day.tomorrow()?.to_string(), now);
    }
    if let Some(start) = start
        && let Some(time) = parse_time_of_day(text)
    {
        let same_day = start.with().time(time).build()?;
        if same_day < *start {
            return Ok(same_day.tomorrow()?);
        }
        return Ok(same_day);
    }
    parse_instant(text, now)
}

fn parse_instant(text: &str, now: &ZonedDateTime) -> Result<ZonedDateTime> {
    let zone = now.time_zone().clone();
    if let Ok(timestamp) = text.parse::<Timestamp>() {
        return Ok(timestamp.to_zoned_datetime(zone));
    }
    if let Ok(local) = text.parse::<DateTime>()
        && let Ok(instant) = local.to_zoned_datetime(zone)
    {
        return Ok(instant);
    }
    if let Some(time) = parse_time_of_day(text)
        && let Some(instant) = latest_occurrence(time, now)
    {
        return Ok(instant);
    }
    if let Ok(ago) = text.parse::<Span>()
        && let Ok(instant) = now.checked_sub(ago.abs())
    {
        return Ok(instant);
    }
    bad_input!("`{text}` is no time. Write `2h`, `01:30`, `2027-01-31` or `2027-01-31 01:30`")
}

fn latest_occurrence(time: Time, now: &ZonedDateTime) -> Option<ZonedDateTime> {
    let today = now.with().time(time).build().ok()?;
    if today > *now {
        today.yesterday().ok()
    } else {
        Some(today)
    }
}

fn parse_time_of_day(text: &str) -> Option<Time> {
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
        let read = |since, until| {
            parse(Some(since), Some(until), &now).map(|range| [range.since.unwrap(), range.until.unwrap()])
        };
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
