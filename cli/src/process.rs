//! What the long-running commands share: logs, the HTTP port, the leader Lease and signals.

use std::{io::IsTerminal, net::SocketAddr, process::ExitCode};

use anyhow::Context;
use futures::future::{BoxFuture, OptionFuture};
use pennant_runtime::{Key, Kind, Task, http, leader::Candidate, preflight};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tracing_subscriber::EnvFilter;

use crate::connection::Connected;

#[derive(clap::Args)]
#[command(next_help_heading = "Process")]
pub struct Args {
    /// Serve /healthz, /readyz and /metrics here, such as :8080 or 127.0.0.1:8080 [default: open no port]
    #[arg(long, value_name = "ADDRESS")]
    http_addr: Option<String>,
    /// The least severe messages to log
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["error", "warn", "info", "debug"])]
    log_level: String,
    /// How to write logs to standard error [default: text on a terminal, else json]
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"])]
    log_format: Option<String>,
}

/// One of the long-running commands.
pub struct Process {
    /// `None` if every replica runs the operators.
    pub lease: Option<Key>,
    /// The kinds that it cannot start without.
    pub needs: Vec<&'static Kind>,
    /// How its CRDs and rights get installed, as the end of an error message.
    pub install: &'static str,
    /// What it runs while it leads. None of them returns.
    pub operators: Vec<BoxFuture<'static, ()>>,
}

impl Process {
    pub async fn run(self, args: &Args, connected: &Connected) -> anyhow::Result<ExitCode> {
        start_logging(args);
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        preflight::begin();
        let _http = match &args.http_addr {
            Some(address) => {
                let listener = listen("--http-addr", address).await?;
                tracing::info!(address = %listener.local_addr()?, "serving /healthz, /readyz and /metrics");
                Some(Task::spawn(http::serve(listener)))
            }
            None => None,
        };
        let server = connected.config.cluster_url.to_string();
        tracing::info!(version = env!("CARGO_PKG_VERSION"), server, "starting");

        let mut candidate = self.lease.map(|lease| Candidate::new(&connected.cluster, lease));
        let mut running = JoinSet::new();
        let mut is_candidate = false;
        let lead = async {
            preflight::wait(&connected.cluster, &server, &self.needs, self.install).await;
            is_candidate = true;
            OptionFuture::from(candidate.as_mut().map(Candidate::acquire)).await;
            for operator in self.operators {
                running.spawn(operator);
            }
            tokio::select! {
                Some(lost) = OptionFuture::from(candidate.as_mut().map(Candidate::hold)) => lost.to_string(),
                Some(ended) = running.join_next() => format!("an operator ended: {ended:?}"),
            }
        };
        let failure = tokio::select! {
            failure = lead => Some(failure),
            _ = terminate.recv() => None,
            _ = interrupt.recv() => None,
        };
        running.shutdown().await;
        if let Some(failure) = &failure {
            tracing::error!("stopping: {failure}");
        }
        if is_candidate
            && let Some(mut candidate) = candidate
            && let Err(error) = candidate.release().await
        {
            tracing::warn!(%error, "could not give up the leader Lease; it will expire");
        }
        tracing::info!("stopped");
        Ok(if failure.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// Libraries stay at `warn`: below that they can log request bodies. kube's own errors repeat ours without the context.
fn start_logging(args: &Args) {
    let filter = EnvFilter::new(format!("warn,kube_client=off,kube_runtime=off,pennant={}", args.log_level));
    let terminal = std::io::stderr().is_terminal();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(terminal);
    if args.log_format.as_ref().map_or(terminal, |format| format == "text") {
        logs.with_target(false).init();
    } else {
        logs.json().flatten_event(true).with_span_list(false).init();
    }
}

/// `:PORT` means every address: both IP versions where the machine has IPv6, else IPv4.
pub async fn listen(flag: &str, address: &str) -> anyhow::Result<TcpListener> {
    let listener = match address.strip_prefix(':').and_then(|port| port.parse::<u16>().ok()) {
        Some(port) => {
            TcpListener::bind(&[SocketAddr::from(([0u8; 16], port)), SocketAddr::from(([0; 4], port))][..]).await
        }
        None => TcpListener::bind(address).await,
    };
    listener.with_context(|| format!("cannot listen on {flag} {address}"))
}
