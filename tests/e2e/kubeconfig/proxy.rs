//! A proxy that speaks HTTP's CONNECT and SOCKS5, wants a login, and leads to one server whatever is asked for.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};

use base64::prelude::{BASE64_STANDARD, Engine};

const LOGIN: &str = "me:p@ss";

/// Returns what follows the scheme in its URL. It serves until the tests end.
pub fn start(server: SocketAddr) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{}@{}", LOGIN.replace('@', "%40"), listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || relay(client, server));
        }
    });
    url
}

fn relay(mut client: TcpStream, server: SocketAddr) -> io::Result<()> {
    let mut from_client = BufReader::new(client.try_clone()?);
    let greet = if from_client.fill_buf()?.first() == Some(&5) { greet_socks } else { greet_http };
    if !greet(&mut from_client, &mut client)? {
        return Ok(());
    }
    let mut from_server = TcpStream::connect(server)?;
    let mut to_server = from_server.try_clone()?;
    std::thread::spawn(move || {
        let _ = io::copy(&mut from_client, &mut to_server);
        to_server.shutdown(Shutdown::Both)
    });
    io::copy(&mut from_server, &mut client).map(drop)
}

fn greet_http(from: &mut BufReader<TcpStream>, to: &mut TcpStream) -> io::Result<bool> {
    let head: Vec<_> = from.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let known = head.iter().any(|line| line.ends_with(&BASE64_STANDARD.encode(LOGIN)));
    let status = if known { "200 OK" } else { "407 Proxy Authentication Required" };
    to.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).map(|()| known)
}

fn greet_socks(from: &mut BufReader<TcpStream>, to: &mut TcpStream) -> io::Result<bool> {
    // Skips some bytes, and reads a field that starts with its length.
    let mut field = |skipped: usize, trailing: usize| {
        let mut head = vec![0; skipped + 1];
        from.read_exact(&mut head)?;
        let mut body = vec![0; usize::from(head[skipped]) + trailing];
        from.read_exact(&mut body).map(|()| String::from_utf8_lossy(&body).into_owned())
    };
    let _methods = field(1, 0)?;
    to.write_all(&[5, 2])?;
    if format!("{}:{}", field(1, 0)?, field(0, 0)?) != LOGIN {
        return Ok(false);
    }
    to.write_all(&[1, 0])?;
    let _host_and_port = field(4, 2)?;
    to.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).map(|()| true)
}
