//! The driver and the tasks behind `keepone.spark`.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};

use arrow::array::RecordBatchReader;
use keepone::{Action, Report, Request};
use keepone_core::cluster::{self, Cluster, Driver, Frame, Host, Job};
use keepone_core::{Error, ErrorKind, Result, Table};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::raise;
use crate::interrupt::{Cancel, SIGNAL_CHECK};
use crate::{frames, logging};

type Messages = Vec<Vec<u8>>;

enum Call {
    Run(Job),
    WriteFrame(Vec<u8>),
}

/// Passes the driver's calls to the thread that called it, since Spark's job groups and Ctrl-C belong to that one.
struct Relay {
    slots: usize,
    calls: Sender<(Call, Sender<Messages>)>,
}

impl Relay {
    fn call(&self, call: Call) -> Result<Messages> {
        let (answer, answered) = channel();
        drop(self.calls.send((call, answer)));
        answered
            .recv()
            .map_err(|_| Error::new(ErrorKind::Cancelled, "nothing changed"))
    }
}

impl Cluster for Relay {
    fn slots(&self) -> usize {
        self.slots
    }

    fn run(&self, job: Job) -> Result<Messages> {
        self.call(Call::Run(job))
    }

    fn write_frame(&self, spec: Vec<u8>) -> Result<Messages> {
        self.call(Call::WriteFrame(spec))
    }
}

/// Runs a command with its steps on the cluster.
fn run_on(
    driver: &Driver,
    table: &Table,
    mut action: Action,
    frame: Option<&Frame>,
) -> Result<Report> {
    match (action.batches_mut(), frame) {
        ([], None) => {}
        ([batch], Some(frame)) => *batch = frame.as_batch()?,
        _ => return Err(Error::refused("on Spark, a batch is one DataFrame")),
    }
    match action {
        Action::Merge(merge) => table.merge_with(&merge, driver).map(Report::Merge),
        Action::Ingest(ingest) => table.ingest_with(&ingest, driver).map(Report::Ingest),
        Action::Delete(delete) => table.delete_with(&delete, driver).map(Report::Delete),
        Action::Dedupe(dedupe) => table.dedupe_with(&dedupe, driver).map(Report::Dedupe),
        Action::Check(rule) => table.check_with(&rule, driver).map(Report::Check),
        Action::Compact => table.compact_with(driver).map(Report::Compact),
        _ => Err(Error::refused("this command does not run on Spark")),
    }
}

/// Runs a command through `jobs`, a `keepone.spark._jobs.Jobs`. A batch is a `frame`: an Arrow stream with
/// the DataFrame's schema, and perhaps its Parquet files.
#[pyfunction]
fn drive(
    words: Vec<String>,
    task_size: Option<u64>,
    frame: Option<(Bound<'_, PyAny>, Option<Vec<String>>)>,
    jobs: Bound<'_, PyAny>,
) -> PyResult<String> {
    let Request { mut table, action } = Request::parse(&words).map_err(raise)?;
    logging::start();
    let py = jobs.py();
    let cancel = Arc::new(Cancel::default());
    table.observer = Some(cancel.clone());
    let frame = match frame {
        Some((stream, parquet_files)) => Some(Frame {
            schema: frames::reader(&stream)?.schema(),
            parquet_files,
        }),
        None => None,
    };
    let ((calls, mut called), slots) = (channel(), jobs.getattr("slots")?.extract()?);
    let driver = std::thread::Builder::new().spawn(move || {
        let relay = Relay { slots, calls };
        let driver = Driver::new(&relay, &table, frame.as_ref(), task_size);
        run_on(&driver, &table, action, frame.as_ref())
    })?;
    let mut failure = None;
    loop {
        let called = &mut called;
        let served = match py.detach(move || called.recv_timeout(SIGNAL_CHECK)) {
            Err(RecvTimeoutError::Disconnected) => break,
            Ok((call, answer)) if failure.is_none() => {
                serve(&jobs, call).map(|messages| drop(answer.send(messages)))
            }
            _ => py.check_signals(),
        };
        if let Err(error) = served.and_then(|()| logging::pass_on(py)) {
            if failure.is_some() {
                return Err(error);
            }
            cancel.0.store(true, Relaxed);
            failure = Some(error);
        }
    }
    let outcome = driver.join().unwrap_or_else(|panic| resume_unwind(panic));
    logging::pass_on(py)?;
    let Some(failure) = failure else {
        return outcome.map(|report| report.json()).map_err(raise);
    };
    let note = outcome.map_or_else(
        |error| error.to_string(),
        |_| "too late to stop; the command finished".to_owned(),
    );
    failure
        .value(py)
        .setattr("__notes__", vec![format!("keepone: {note}")])?;
    Err(failure)
}

fn serve(jobs: &Bound<'_, PyAny>, call: Call) -> PyResult<Messages> {
    let messages = match call {
        Call::Run(Job {
            name,
            spec,
            widths,
            messages,
        }) => jobs.call_method1("run", (name, spec, widths, messages)),
        Call::WriteFrame(spec) => jobs.call_method1("write_frame", (spec,)),
    };
    Ok(messages?
        .extract::<Vec<PyBackedBytes>>()?
        .iter()
        .map(|message| message.to_vec())
        .collect())
}

#[pyfunction]
fn write_frame(spec: &[u8], partition: u32, rows: Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    let reader = frames::reader(&rows)?;
    let write = || cluster::write_frame(spec, partition, reader, Host::default());
    rows.py().detach(write).map_err(raise)
}

#[pyclass(frozen)]
struct Task(cluster::Task);

#[pymethods]
impl Task {
    #[new]
    fn new(spec: &[u8], stage: usize, index: u32, threads: usize) -> PyResult<Self> {
        let host = Host {
            threads: Some(threads),
            store: None,
        };
        cluster::Task::new(spec, stage, index, host)
            .map(Self)
            .map_err(raise)
    }

    fn receive(&self, message: &[u8]) -> PyResult<()> {
        self.0.receive(message.to_vec()).map_err(raise)
    }

    fn run(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.run()).map_err(raise)
    }

    fn next_message(&self) -> PyResult<Option<(u32, Vec<u8>)>> {
        self.0.next_message().map_err(raise)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(drive, module)?)?;
    module.add_function(wrap_pyfunction!(write_frame, module)?)?;
    module.add_class::<Task>()
}
