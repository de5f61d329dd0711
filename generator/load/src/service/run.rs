//! One run: this program as a child process, steered through `--control`.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::watch;
use tonic::Code;

use super::arguments::Arguments;
use crate::options::tls::TlsFlags;
use crate::protobuf::service::{
    CommandLineOptions, ExecutionResponse, Output, Progress, StartRequest, Status,
};

/// The child's own drain takes at most a second.
const KILLED_AFTER: Duration = Duration::from_secs(5);
const MAX_MESSAGES: usize = 100;
const PREFIX: &str = "tailwatch-load: ";

/// Sets the rate. Dropping it ends the run.
pub type RateSender = watch::Sender<f64>;

/// What `--control` prints.
#[derive(serde::Deserialize)]
#[serde(untagged)]
enum ControlLine {
    Progress(Progress),
    Refusal { error: String },
}

pub struct Run {
    child: Child,
    rate: watch::Receiver<f64>,
    request: StartRequest,
    /// Holds the files that the child reads.
    _arguments: Arguments,
}

impl Run {
    pub fn start(request: StartRequest, tls: &TlsFlags) -> Result<(Self, RateSender), String> {
        let arguments = Arguments::new(CommandLineOptions::read(&request.options)?, tls)?;
        // Unlike the program's path, this still works once an upgrade has replaced the file.
        let child = Command::new("/proc/self/exe")
            .arg0("tailwatch-load")
            .args(["--control", "--verbosity=warn", "--output-format=json"])
            .args(&arguments.words)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|cause| format!("cannot start a run with these options: {cause}"))?;
        let (rate_sender, rate) = watch::channel(0.0);
        let run = Self {
            child,
            rate,
            request,
            _arguments: arguments,
        };
        Ok((run, rate_sender))
    }

    pub async fn finish(mut self, report: impl Fn(Progress)) -> ExecutionResponse {
        let (input, rate) = (self.child.stdin.take(), self.rate.clone());
        let overdue = async {
            forward_rates(input.expect("it is piped"), rate).await;
            tokio::time::sleep(KILLED_AFTER).await;
        };
        let failure = tokio::select! {
            outcome = self.collect(report) => match outcome {
                Ok(response) => return response,
                Err(cause) => format!("the run was lost: {cause}"),
            },
            () = overdue => "the run did not stop when told to, and was killed".into(),
        };
        let _ = self.child.kill().await;
        ExecutionResponse::error(Code::Internal, failure)
    }

    async fn collect(&mut self, report: impl Fn(Progress)) -> io::Result<ExecutionResponse> {
        let mut printed = self.child.stdout.take().expect("it is piped");
        let mut lines = BufReader::new(self.child.stderr.take().expect("it is piped")).lines();
        let (mut json, mut messages, mut began) = (Vec::new(), Vec::new(), false);
        let listen = async {
            while let Some(line) = lines.next_line().await? {
                let message = match serde_json::from_str(&line) {
                    Ok(ControlLine::Progress(progress)) => {
                        began = true;
                        if self.request.report_progress {
                            report(progress);
                        }
                        continue;
                    }
                    Ok(ControlLine::Refusal { error }) => format!("an update was refused: {error}"),
                    Err(_) => line.trim_start_matches(PREFIX).to_owned(),
                };
                // Always keep the newest message, because it gives the cause of a failure.
                messages.truncate(MAX_MESSAGES - 1);
                messages.push(message);
            }
            Ok(())
        };
        let (status, ..) =
            tokio::try_join!(self.child.wait(), printed.read_to_end(&mut json), listen)?;
        let mut response = match status.code() {
            Some(0) => ExecutionResponse::default(),
            Some(1) => {
                let code = if json.is_empty() && !began {
                    Code::InvalidArgument
                } else {
                    Code::Internal
                };
                ExecutionResponse::error(code, messages.pop().unwrap_or_default())
            }
            _ => ExecutionResponse::error(Code::Internal, format!("the run ended with {status}")),
        };
        if status.success() || !json.is_empty() {
            let mut output: Output = serde_json::from_slice(&json)?;
            // Protobuf merges concatenated messages, so the client's options override the defaults.
            output.options.extend(&self.request.options);
            response.output = Some(output);
        }
        response.warnings = messages;
        Ok(response)
    }
}

/// Writes each new rate to the child. It returns, closing the child's input, once the sender is
/// dropped.
async fn forward_rates(mut input: ChildStdin, mut rate: watch::Receiver<f64>) {
    while rate.changed().await.is_ok() {
        let line = format!("{{\"rps\": {}}}\n", *rate.borrow_and_update());
        if input.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}

impl ExecutionResponse {
    pub(super) fn error(code: Code, message: impl Into<String>) -> Self {
        let status = Status {
            code: code as i32,
            message: message.into(),
        };
        Self {
            error_detail: Some(status),
            ..Self::default()
        }
    }
}
