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

/// Prints two columns that have the same workloads in the same order.
pub fn print_comparison(headings: [&str; 2], [left, right]: [Column; 2]) {
    println!("| Workload, ms | {} |\n| --- | --- | --- |", headings.join(" | "));
    for ((workload, left_time), (_, right_time)) in left.rows.into_iter().zip(right.rows) {
        println!(
            "| {workload} | {:.1} | {:.1} |",
            milliseconds(left_time),
            milliseconds(right_time)
        );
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
