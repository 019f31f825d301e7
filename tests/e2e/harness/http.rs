//! An HTTP server on loopback that records what it is asked.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query, if there is one.
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

pub struct Response(tiny_http::Response<std::io::Cursor<Vec<u8>>>);

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self(tiny_http::Response::from_data(body).with_status_code(status))
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, body)
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.with_header(tiny_http::Header::from_bytes(name, value).unwrap()))
    }
}

/// Serves until it is dropped.
pub struct HttpServer {
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl HttpServer {
    pub fn new(mut respond: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let this = Self { server: server.clone(), requests: requests.clone() };
        std::thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let mut body = vec![];
                let _ = incoming.as_reader().read_to_end(&mut body);
                let headers = incoming.headers().iter();
                let request = Request {
                    method: incoming.method().to_string(),
                    path: incoming.url().into(),
                    headers: headers
                        .map(|it| (it.field.to_string().to_lowercase(), it.value.to_string()))
                        .collect(),
                    body: String::from_utf8_lossy(&body).into_owned(),
                };
                requests.lock().unwrap().push(request.clone());
                let _ = incoming.respond(respond(&request).0);
            }
        });
        this
    }

    /// Serves the files that are in `folder` at the time of each request.
    pub fn folder(folder: PathBuf) -> Self {
        Self::new(move |request| {
            let path = request.path.split('?').next().unwrap().trim_start_matches('/');
            match std::fs::read(folder.join(path)) {
                Ok(content) if !path.contains("..") => Response::ok(content),
                _ => Response::new(404, "not found"),
            }
        })
    }

    /// Such as `http://127.0.0.1:1234`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
