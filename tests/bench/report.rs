//! Prints measurements as Markdown tables.

use std::time::Duration;

/// The measurements of one configuration, such as one size of repository.
#[derive(Default)]
pub struct Column {
    rows: Vec<(String, Duration)>,
}

impl Column {
    pub fn add(&mut self, workload: impl Into<String>, time: Duration) {
        self.rows.push((workload.into(), time));
    }
}

/// Prints columns that have the same workloads in the same order.
pub fn print_comparison<const N: usize>(headings: [&str; N], columns: [Column; N]) {
    println!(
        "| Workload, ms | {} |\n|{}",
        headings.join(" | "),
        " --- |".repeat(N + 1)
    );
    for (row, (workload, _)) in columns[0].rows.iter().enumerate() {
        let times = columns
            .iter()
            .map(|column| format!("{:.1}", milliseconds(column.rows[row].1)));
        println!("| {workload} | {} |", Vec::from_iter(times).join(" | "));
    }
}

/// Starts a table of one column, for [`print_row`].
pub fn print_header() {
    println!("| Workload | ms |\n| --- | --- |");
}

pub fn print_row(workload: &str, time: Duration) {
    println!("| {workload} | {:.1} |", milliseconds(time));
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
