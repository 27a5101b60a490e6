//! Stands between an agent and its model, so that the key never enters the sandbox.
//!
//! Each attempt gets a pass in place of the key. The proxy swaps that for the key, forwards only to
//! the model's address, streams the answer back, and counts its tokens.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use checkrein_core::ids::Digest;
use checkrein_shell::text::listed;
use serde_json::{Value, json};

use crate::sys::error::{Error, Result};
use crate::sys::https;
use crate::unattended::locked;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 200;
const MAX_BODY_BYTES: u64 = 64 << 20;
/// These are not passed on. They describe one connection, or would let the answer be compressed,
/// which hides its count of tokens.
const OWN_HEADERS: &str = "host connection keep-alive proxy-connection proxy-authorization \
                           content-length transfer-encoding accept-encoding expect te upgrade";
const SHOULD_RETRY: &str = "x-should-retry";

/// Why the model gave no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelTrouble {
    KeyRefused,
    Unreachable,
    Busy,
}

impl ModelTrouble {
    fn of_status(status: u16) -> Option<Self> {
        match status {
            401 | 403 => Some(Self::KeyRefused),
            429 | 500.. => Some(Self::Busy),
            _ => None,
        }
    }
}

/// What one pass stands for.
struct Pass {
    job: String,
    credential: String,
}

#[derive(Default)]
struct State {
    /// The jobs whose latest request to the model went wrong.
    troubles: BTreeMap<String, ModelTrouble>,
    passes: BTreeMap<String, Pass>,
    /// How many tokens each job has used.
    tokens: BTreeMap<String, u64>,
}

struct Shared {
    upstream: String,
    budget: Option<u64>,
    state: Mutex<State>,
}

pub struct ModelProxy {
    pub address: String,
    shared: Arc<Shared>,
}

impl ModelProxy {
    pub fn start(upstream: &str, budget: Option<u64>) -> Result<Self> {
        let failed = |cause| {
            Error::new(format!(
                "cannot listen on loopback, for the model's proxy: {cause}"
            ))
        };
        let listener = TcpListener::bind("127.0.0.1:0").map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?.to_string();
        let shared = Arc::new(Shared {
            upstream: upstream.trim_end_matches('/').into(),
            budget,
            state: Mutex::default(),
        });
        let served = Arc::clone(&shared);
        let listen = move || {
            for stream in listener.incoming().flatten() {
                let served = Arc::clone(&served);
                // The client tries again if its connection is dropped.
                drop(std::thread::Builder::new().spawn(move || served.serve(stream)));
            }
        };
        std::thread::Builder::new().spawn(listen).map_err(failed)?;
        Ok(Self { address, shared })
    }

    /// Makes a pass that stands for this credential. It is random, so no other program on this
    /// machine can guess it.
    pub fn pass(&self, job: &str, credential: &str) -> Result<String> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|cause| Error::new(format!("cannot make a pass: {cause}")))?;
        let pass = format!("checkrein-{}", Digest::of(random));
        let mut state = self.shared.state();
        let meaning = Pass {
            job: job.into(),
            credential: credential.into(),
        };
        state.passes.insert(pass.clone(), meaning);
        state.troubles.remove(job);
        Ok(pass)
    }

    pub fn tokens(&self) -> BTreeMap<String, u64> {
        self.shared.state().tokens.clone()
    }

    /// What went wrong with the last request of the job's latest attempt.
    pub fn trouble(&self, job: &str) -> Option<ModelTrouble> {
        self.shared.state().troubles.get(job).copied()
    }

    pub fn passes(&self) -> Vec<String> {
        self.shared.state().passes.keys().cloned().collect()
    }

    pub fn is_spent(&self) -> bool {
        self.shared.is_spent()
    }
}

fn refuse(mut stream: &TcpStream, status: u16, why: &str) -> std::io::Result<()> {
    let error = json!({"type": "invalid_request_error", "message": format!("checkrein: {why}")});
    let body = json!({"type": "error", "error": error}).to_string();
    write!(
        stream,
        "HTTP/1.1 {status} Refused\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
         connection: close\r\n\r\n{body}",
        body.len()
    )
}

struct Head {
    method: String,
    path: String,
    /// The names are in lower case.
    headers: Vec<(String, String)>,
}

fn read_head(reader: &mut impl BufRead) -> std::io::Result<Head> {
    let mut reader = reader.take(MAX_HEAD_BYTES);
    let mut bytes = Vec::new();
    // The body follows in the same stream, so reading stops at the empty line.
    while reader.read_until(b'\n', &mut bytes)? > "\r\n".len() {}
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    if request
        .parse(&bytes)
        .map_err(std::io::Error::other)?
        .is_partial()
    {
        return Err(std::io::ErrorKind::UnexpectedEof.into());
    }
    let owned = |header: &httparse::Header| {
        (
            header.name.to_lowercase(),
            String::from_utf8_lossy(header.value).into_owned(),
        )
    };
    Ok(Head {
        method: request.method.unwrap_or_default().into(),
        path: request.path.unwrap_or_default().into(),
        headers: request.headers.iter().map(owned).collect(),
    })
}

fn read_body(reader: &mut impl BufRead, headers: &[(String, String)]) -> std::io::Result<Vec<u8>> {
    let header = |wanted: &str| {
        headers
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value)
    };
    let mut reader = reader.take(MAX_BODY_BYTES);
    let mut body = Vec::new();
    if header("transfer-encoding").is_none() {
        let length = header("content-length")
            .and_then(|length| length.parse().ok())
            .unwrap_or(0);
        return reader.take(length).read_to_end(&mut body).map(|_| body);
    }
    loop {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let Ok(httparse::Status::Complete((_, length))) =
            httparse::parse_chunk_size(line.as_bytes())
        else {
            return Err(std::io::ErrorKind::InvalidData.into());
        };
        reader.by_ref().take(length).read_to_end(&mut body)?;
        reader.read_line(&mut line)?;
        if length == 0 {
            return Ok(body);
        }
    }
}

/// The counts in one event of a stream, or in a whole answer. A later count of a kind replaces the
/// earlier.
fn usage_in(line: &[u8]) -> Vec<(String, u64)> {
    let event: Value =
        serde_json::from_slice(line.strip_prefix(b"data:").unwrap_or(line)).unwrap_or_default();
    let usage = event
        .get("usage")
        .or(event.pointer("/message/usage"))
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    usage
        .filter(|(kind, _)| kind.ends_with("_tokens"))
        .filter_map(|(kind, count)| Some((kind.clone(), count.as_u64()?)))
        .collect()
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    fn is_spent(&self) -> bool {
        let used = self
            .state()
            .tokens
            .values()
            .copied()
            .fold(0, u64::saturating_add);
        self.budget.is_some_and(|budget| used >= budget)
    }

    /// Swaps each pass in these headers for its credential, and returns the job that it is for.
    fn swap_passes(&self, headers: &mut [(String, String)]) -> Option<String> {
        let mut job = None;
        for (name, value) in headers {
            let text = value.trim_start_matches("Bearer ");
            if listed("x-api-key authorization", name)
                && let Some(pass) = self.state().passes.get(text)
            {
                *value = value.replace(text, &pass.credential);
                job = Some(pass.job.clone());
            }
        }
        job
    }

    fn serve(&self, stream: TcpStream) -> std::io::Result<()> {
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        let mut reader = BufReader::new(&stream);
        let mut head = read_head(&mut reader)?;
        let body = read_body(&mut reader, &head.headers)?;
        let job = match self.swap_passes(&mut head.headers) {
            Some(job) if head.path.starts_with('/') => job,
            _ => {
                let why = "this request has no pass, or names another host";
                return refuse(&stream, 401, why);
            }
        };
        if self.is_spent() {
            return refuse(&stream, 400, "the run's tokens are spent");
        }

        let mut request = ureq::http::Request::builder()
            .method(head.method.as_str())
            .uri(format!("{}{}", self.upstream, head.path));
        for (name, value) in &head.headers {
            if !listed(OWN_HEADERS, name) {
                request = request.header(name, value);
            }
        }
        let is_loopback = ["://127.", "://localhost"]
            .iter()
            .any(|start| self.upstream.contains(start));
        let answer = https::client(is_loopback, None)
            .run(request.body(body).map_err(std::io::Error::other)?);
        let trouble = match &answer {
            Ok(response) => ModelTrouble::of_status(response.status().as_u16()),
            Err(_) => Some(ModelTrouble::Unreachable),
        };
        match trouble {
            Some(trouble) => self.state().troubles.insert(job.clone(), trouble),
            None => self.state().troubles.remove(&job),
        };
        match answer {
            Ok(response) => self.relay(&job, response, &stream),
            Err(cause) => refuse(
                &stream,
                502,
                &format!("the model cannot be reached: {cause}"),
            ),
        }
    }

    /// Streams the model's answer to the agent, and counts its tokens on the way.
    fn relay(
        &self,
        job: &str,
        response: ureq::http::Response<ureq::Body>,
        mut stream: &TcpStream,
    ) -> std::io::Result<()> {
        let (head, body) = response.into_parts();
        let kept = head
            .headers
            .iter()
            .filter(|(name, _)| !listed(OWN_HEADERS, name.as_str()));
        let mut headers: String = kept
            .filter_map(|(name, value)| Some(format!("{name}: {}\r\n", value.to_str().ok()?)))
            .collect();
        // A client would go on asking for minutes, but the key cannot change during a run.
        if ModelTrouble::of_status(head.status.as_u16()) == Some(ModelTrouble::KeyRefused)
            && !head.headers.contains_key(SHOULD_RETRY)
        {
            headers += &format!("{SHOULD_RETRY}: false\r\n");
        }
        write!(
            stream,
            "HTTP/1.1 {}\r\n{headers}connection: close\r\n\r\n",
            head.status
        )?;
        let mut reader = BufReader::new(body.into_reader());
        let mut counted: BTreeMap<String, u64> = BTreeMap::new();
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 {
            for (kind, count) in usage_in(&line) {
                let more = count.saturating_sub(counted.insert(kind, count).unwrap_or_default());
                let mut state = self.state();
                let used = state.tokens.entry(job.into()).or_default();
                *used = used.saturating_add(more);
            }
            stream.write_all(&line)?;
            line.clear();
        }
        Ok(())
    }
}
