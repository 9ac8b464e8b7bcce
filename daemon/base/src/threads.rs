//! Keeps long work that uses the disk off the async workers.

use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

/// Runs a turn, a direct run or a job on a thread of its own.
///
/// Such work writes to the store and reads the disk many times in each step. On an async worker, `block_in_place`
/// would each time hand the worker's other tasks to another thread, which costs more than the write. Here it is free.
pub fn spawn_on_own_thread(tasks: &TaskTracker, work: impl Future<Output = ()> + Send + 'static) {
    let runtime = Handle::current();
    // Boxed, since the future is large and would otherwise be copied from frame to frame.
    let work = Box::pin(work);
    tasks.spawn_blocking(move || runtime.block_on(work));
}
