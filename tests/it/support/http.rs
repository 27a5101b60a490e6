//! A server on loopback, for the services that tests stand in for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::Value;

pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    head: Vec<String>,
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .iter()
            .filter_map(|line| line.split_once(':'))
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    }
}

/// `headers` each end in CRLF.
pub fn reply(status: u16, headers: &str, body: impl std::fmt::Display) -> String {
    let body = body.to_string();
    let kind = if body.starts_with("event:") || body.starts_with("data:") {
        "text/event-stream"
    } else {
        "application/json"
    };
    format!(
        "HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n{headers}\r\n{body}",
        body.len()
    )
}

/// Gives the server's address.
pub fn serve(answer: impl Fn(Request) -> String + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let answer = Arc::new(answer);
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            std::thread::spawn(move || stream.write_all(answer(read(&stream)?).as_bytes()).ok());
        }
    });
    url
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let mut first = head.first()?.split(' ').map(str::to_owned);
    let mut request = Request {
        method: first.next()?,
        path: first.next()?,
        head,
        body: Value::Null,
    };
    let mut body = vec![
        0;
        request
            .header("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    reader.read_exact(&mut body).ok()?;
    while request.header("transfer-encoding").is_some() {
        let mut size = String::new();
        reader.read_line(&mut size).ok()?;
        let mut chunk = vec![0; usize::from_str_radix(size.trim(), 16).ok()? + 2];
        reader.read_exact(&mut chunk).ok()?;
        if chunk.len() == 2 {
            break;
        }
        body.extend(&chunk[..chunk.len() - 2]);
    }
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    Some(request)
}
