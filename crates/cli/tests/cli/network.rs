//! The network with other programs at the far end, with clients that misbehave, and under a run's limits. Every peer is on loopback,
//! and started by its test.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;

use libtest_mimic::Trial;

use crate::process::{Ended, Folder, Nyash, Running, repository};

const PATIENCE: Duration = Duration::from_secs(60);

pub fn trials() -> Vec<Trial> {
    crate::once![
        curl_and_urllib_are_served,
        pythons_server_is_read_with_and_without_tls,
        malformed_and_oversized_requests_are_refused,
        slow_clients_are_dropped_but_not_slow_handlers,
        clients_past_the_limit_wait,
        unfinished_uploads_are_bounded_by_default,
        a_server_outlasts_a_lack_of_descriptors,
        a_closed_server_finishes_its_replies_before_the_run_ends,
        a_signal_cleans_up_the_requests_under_way,
        a_sandbox_reaches_no_socket,
        a_wait_for_a_socket_ends_at_the_time_limit,
        what_a_peer_sends_counts_toward_the_memory_limit,
        the_example_service_keeps_its_notes,
        the_example_client_reports_each_page,
    ]
    .into()
}

/// A program that has printed its port. It is killed when it is dropped.
struct Server {
    running: Option<Running>,
    port: u16,
}

impl Server {
    fn start(program: Nyash) -> Self {
        let mut running = program.with(|command| command.stdout(Stdio::piped())).spawn();
        let mut line = String::new();
        BufReader::new(running.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        match line.split_whitespace().last().and_then(|port| port.parse().ok()) {
            Some(port) => Self { running: Some(running), port },
            None => panic!("it printed {line:?}: {:#?}", running.wait()),
        }
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    fn send(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes.as_bytes()).unwrap();
        stream
    }

    fn get(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.1\r\nConnection: close\r\n\r\n"))
    }

    fn wait(mut self) -> Ended {
        self.running.take().unwrap().wait()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(Running { child, .. }) = &mut self.running {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// All that comes until the connection is closed or reset.
fn reply(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    String::from_utf8(bytes).unwrap()
}

fn echo(options: &str) -> String {
    let handler = r#"fn(request) {
        match request.path() {
            "/slow" => TimeBox.sleep(900) ?? "late"
            "/lines" => (0..3).map(fn(i) { f"{i}\n" })
            "/size" => [request.bytes().length()]
            "/endless" => flood()
            "/floods" => [ended.receive()]
            _ => [request.method(), request.query("a"), request.text()]
        }
    }"#;
    format!(
        "global ended = new ChannelBox()
        function flood() {{ try {{ loop {{ yield 'x' * 100000 }} }} cleanup {{ ended.send('ended') }} }}
        local server = HttpBox.serve('127.0.0.1:0', {handler}, {options})
        print(server.port())
        server.wait()"
    )
}

fn curl(folder: &Folder, args: &[&str]) -> Ended {
    folder.program("curl").args(["--disable", "--silent", "--show-error", "--noproxy", "*"]).args(args).run()
}

fn curl_and_urllib_are_served() {
    let folder = Folder::new().with("large", "x".repeat(2 << 20));
    let server = Server::start(folder.nyash().code(&echo("{maxBody: 3_000_000}")));
    let (page, size) = (server.url("/?a=b+c"), server.url("/size"));
    curl(&folder, &[&page, &server.url("/lines")]).prints("[\"GET\",\"b c\",\"\"]0\n1\n2\n");
    curl(&folder, &["--http1.0", "-d", "text", &page]).prints(r#"["POST","b c","text"]"#);
    for header in ["Expect: 100-continue", "Transfer-Encoding: chunked"] {
        curl(&folder, &["-H", header, "--data-binary", "@large", &size]).prints("[2097152]");
    }
    let script = "import sys, urllib.error, urllib.request
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
site = sys.argv[1]
print(fetch(site + '/?a=1', b'text').read(), fetch(site + '/lines').read())
try:
    fetch(site + '/size', b'x' * 20_000_000)
except urllib.error.HTTPError as error:
    print(error.code)";
    let ended = folder.program("python3").args(["-c", script, &server.url("")]).run();
    ended.prints("b'[\"POST\",\"1\",\"text\"]' b'0\\n1\\n2\\n'\n413\n");
}

fn pythons_server_is_read_with_and_without_tls() {
    let folder = Folder::new().with("site/folder/index.html", "猫\n").with("site/large", "x".repeat(3 << 20));
    let certificates = "make() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \"$@\"; }
        make -subj /CN=authority -keyout authority.key -out authority.pem
        make -subj /CN=stranger -keyout stranger.key -out stranger.pem
        sign() { make -subj /CN=server -CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE \"$@\"; }
        sign -addext subjectAltName=IP:127.0.0.1 -keyout right.key -out right.pem
        sign -addext subjectAltName=IP:127.0.0.2 -keyout wrong.key -out wrong.pem";
    let made = folder.program("sh").args(["-ec", certificates]).run();
    assert_eq!(made.status, 0, "{made:?}");
    let script = "import functools, http.server, socketserver, ssl, sys
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory='site')
server = socketserver.ThreadingTCPServer(('127.0.0.1', 0), handler)
for name in sys.argv[1:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(name + '.pem', name + '.key')
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_address[1], flush=True)
server.serve_forever()";
    let [plain, right, wrong] = [&[][..], &["right"], &["wrong"]]
        .map(|name| Server::start(folder.program("python3").args(["-c", script]).args(name)));
    let secure = |server: &Server| server.url("").replace("http:", "https:");
    let fetch = |site: &str, options: &str| {
        folder.nyash().code(&format!(
            "local options = {options}
            print(HttpBox.get('{site}/folder', options).lines().toArray(), HttpBox.get('{site}/large', options).text().length())"
        ))
    };
    let (pages, trusting) = ("[猫] 3145728\n", "{caFile: 'authority.pem'}");
    fetch(&plain.url(""), "{}").env("http_proxy", wrong.url("")).run().prints(pages);
    fetch(&secure(&right), trusting).run().prints(pages);
    fetch(&secure(&right), "{}").env("SSL_CERT_FILE", "authority.pem").run().prints(pages);
    for (site, options, cause) in [
        (secure(&right), "{}", "UnknownIssuer"),
        (secure(&right), "{caFile: 'stranger.pem'}", "UnknownIssuer"),
        (secure(&wrong), trusting, "not valid for name"),
        (secure(&right), "{caFile: 'absent.pem'}", "cannot read `absent.pem`"),
        (secure(&right), "{caFile: 'right.key'}", "holds no certificate"),
    ] {
        let ended = fetch(&site, options).env("SSL_CERT_FILE", "stranger.pem").run();
        ended.fails(1, &format!("IOError: cannot GET `{site}/folder`"));
        ended.fails(1, cause);
    }
}

fn malformed_and_oversized_requests_are_refused() {
    let folder = Folder::new();
    let server = Server::start(folder.nyash().code(&echo("{maxBody: 4}")));
    let post = |rest: &str| format!("POST / HTTP/1.1\r\n{rest}");
    for (request, status) in [
        ("\0\u{1}nonsense\r\n\r\n".to_owned(), 400),
        (post("Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"), 400),
        (post("Content-Length: 3\r\n\r\na"), 400),
        (post("Transfer-Encoding: chunked\r\n\r\nzz\r\n"), 400),
        (post("Content-Length: 4\r\n\r\nabcd"), 200),
        (post("Content-Length: 99999999999999\r\n\r\n"), 413),
        (post("Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n2\r\nde\r\n0\r\n\r\n"), 413),
        (post(&format!("A: {}\r\n\r\n", "a".repeat(60_000))), 200),
        (post(&format!("A: {}\r\n\r\n", "a".repeat(70_000))), 431),
        (post(&format!("{}\r\n", "A: b\r\n".repeat(101))), 431),
    ] {
        let stream = server.send(&request);
        stream.shutdown(Shutdown::Write).unwrap();
        let reply = reply(stream);
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{request:.80}: {reply}");
    }
    drop([server.get("/slow"), server.get("/endless"), server.send("GET / HT")]);
    assert!(reply(server.get("/floods")).ends_with(r#"["ended"]"#));
}

fn slow_clients_are_dropped_but_not_slow_handlers() {
    let folder = Folder::new();
    let server = Server::start(folder.nyash().code(&echo("{idleTimeout: 400}")));
    let (handled, _unread) = (server.get("/slow"), server.get("/endless"));
    let silent =
        ["", "GET / HT", "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\na"].map(|start| server.send(start));
    let kept = server.send("GET / HTTP/1.1\r\n\r\n");
    for start in ["GET / HTTP/1.1\r\nA: ", "POST / HTTP/1.1\r\nContent-Length: 9999\r\n\r\n"] {
        let mut dripping = server.send(start);
        let is_dropped = (0..1000).any(|_| {
            std::thread::sleep(Duration::from_millis(20));
            dripping.write_all(b"a").is_err()
        });
        assert!(is_dropped, "{start}");
    }
    assert_eq!(silent.map(reply), ["", "", ""]);
    assert!(reply(kept).ends_with(r#"["GET",null,""]"#));
    assert!(reply(handled).ends_with("late"));
    assert!(reply(server.get("/floods")).ends_with(r#"["ended"]"#));
}

fn clients_past_the_limit_wait() {
    let folder = Folder::new();
    let server = Server::start(folder.nyash().code(&echo("{maxConnections: 2}")));
    let (first, _second, mut third) = (server.send(""), server.send(""), server.get("/"));
    third.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert_eq!(third.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    drop(first);
    third.set_read_timeout(Some(PATIENCE)).unwrap();
    assert!(reply(third).starts_with("HTTP/1.1 200"));
}

fn unfinished_uploads_are_bounded_by_default() {
    let folder = Folder::new();
    let server = Server::start(folder.nyash().code(&echo("{}")));
    let size = 16 << 20;
    let all_but_a_byte = format!(
        "POST /size HTTP/1.1\r\nConnection: close\r\nContent-Length: {size}\r\n\r\n{}",
        "x".repeat(size - 1)
    );
    // The last is more than the system's buffers hold, so by then the server has read enough to refuse one.
    let uploads: Vec<_> = (0..17).map(|_| server.send(&all_but_a_byte)).collect();
    let finish = |mut upload: TcpStream| {
        // The one that is refused may be closed by now.
        _ = upload.write_all(b"x");
        reply(upload)[.."HTTP/1.1 200".len()].to_owned()
    };
    let mut statuses: Vec<_> = uploads.into_iter().map(finish).collect();
    statuses.sort();
    assert_eq!(statuses[15..], ["HTTP/1.1 200", "HTTP/1.1 503"]);
}

fn a_server_outlasts_a_lack_of_descriptors() {
    let folder = Folder::new();
    let server = Server::start(folder.nyash().limited(libc::RLIMIT_NOFILE, 32).code(&echo("{}")));
    let clients: Vec<_> = (0..60).map(|_| server.get("/slow")).collect();
    assert!(clients.into_iter().all(|client| reply(client).ends_with("late")));
}

fn a_closed_server_finishes_its_replies_before_the_run_ends() {
    let code = "local asked = new ChannelBox()
        local server = HttpBox.serve('127.0.0.1:0', fn(request) { asked.send(true) ?? 'x' * 20_000_000 + 'end' })
        print(server.port())
        asked.receive()
        server.close()";
    let folder = Folder::new();
    let server = Server::start(folder.nyash().code(code));
    let (_idle, asking) = (server.send(""), server.send("GET / HTTP/1.1\r\n\r\n"));
    assert!(reply(asking).ends_with("xend"));
    server.wait().prints("");
}

fn a_signal_cleans_up_the_requests_under_way() {
    let code = "local server = HttpBox.serve('127.0.0.1:0', fn(request) {
            try { PathBox.writeText('ready', ''); TimeBox.sleep(600_000) } cleanup { env.error('cleaned up') }
        })
        print(server.port())
        server.wait()";
    let folder = Folder::new();
    let mut server = Server::start(folder.nyash().code(code));
    let (client, running) = (server.get("/"), server.running.as_mut().unwrap());
    running.wait_for(&folder.path("ready"));
    running.signal(libc::SIGTERM);
    server.wait().fails(-libc::SIGTERM, "cleaned up");
    assert_eq!(reply(client), "");
}

fn a_sandbox_reaches_no_socket() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    for call in [
        format!("HttpBox.get('http://{address}')"),
        format!("HttpBox.post('https://{address}', {{caFile: 'absent'}})"),
        format!("HttpBox.request('PUT', 'http://{address}')"),
        format!("TcpBox.connect('{address}')"),
        "HttpBox.serve('127.0.0.1:0', fn(request) { null })".to_owned(),
        "TcpBox.listen('127.0.0.1:0')".to_owned(),
    ] {
        Folder::new().nyash().args(["--sandbox"]).code(&call).run().fails(1, "the sandbox has no network");
    }
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

fn a_wait_for_a_socket_ends_at_the_time_limit() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    for call in [
        format!("HttpBox.get('http://{address}', {{timeout: 1e300}})"),
        format!("TcpBox.connect('{address}').readLine()"),
        "HttpBox.serve('127.0.0.1:0', fn(request) { null }).wait()".to_owned(),
    ] {
        Folder::new().nyash().args(["--timeout", "0.2"]).code(&call).run().fails(1, "time limit");
    }
}

fn what_a_peer_sends_counts_toward_the_memory_limit() {
    let folder = Folder::new();
    let limited = |code: &str| folder.nyash().args(["--max-memory", "16M"]).code(code);
    let server = Server::start(limited(&echo("{}")));
    let upload = |size| {
        let head = format!("POST /size HTTP/1.1\r\nConnection: close\r\nContent-Length: {size}\r\n\r\n");
        reply(server.send(&(head + &"x".repeat(size))))
    };
    assert!(upload(5 << 20).starts_with("HTTP/1.1 503"));
    assert!(upload(3 << 20).ends_with("[3145728]"));
    for read in ["text()", "lines().next()"] {
        limited(&format!("HttpBox.get('{}').{read}", server.url("/endless"))).run().fails(1, "memory limit");
    }

    let inflating = "env.run('sh', ['-c', 'head -c 50000000 /dev/zero | gzip > zeros.gz'], {check: true})
        local zeros = HttpBox.response(200, new FileBox('zeros.gz').readBytes(), {'Content-Encoding': 'gzip'})
        local server = HttpBox.serve('127.0.0.1:0', fn(request) { zeros })
        HttpBox.get(f'http://127.0.0.1:{server.port()}').bytes()";
    limited(inflating).run().fails(1, "memory limit");
}

fn example(folder: &Folder, name: &str) -> Nyash {
    folder.nyash().args([repository().join(format!("examples/{name}.nyash"))])
}

fn the_example_service_keeps_its_notes() {
    let folder = Folder::new();
    let start = || {
        Server::start(example(&folder, "notes_service").args(["--database=notes.db", "--listen=127.0.0.1:0"]))
    };
    let note = r#"{"id":1,"text":"'); drop table notes; --"}"#;
    let server = start();
    for (body, status) in [(note, "201"), ("{", "400"), ("[]", "422"), (r#"{"text": 1}"#, "422")] {
        curl(&folder, &["-o", "reply", "-w", "%{http_code}", "-d", body, &server.url("/notes")])
            .prints(status);
    }
    drop(server);
    let server = start();
    curl(&folder, &[&server.url("/notes/1")]).prints(note);
}

fn the_example_client_reports_each_page() {
    let folder = Folder::new();
    let server = Server::start(folder.nyash().code(&echo("{}")));
    let (slow, lines) = (server.url("/slow"), server.url("/lines"));
    let ended = example(&folder, "fetch_pages").args(["-n2", &slow, "nonsense", &lines]).run();
    let refusal = r#"`get` cannot use "nonsense": it is no URL that starts with http:// or https://"#;
    let listing = format!("{slow}: 200, 4 bytes\nnonsense: {refusal}\n{lines}: 200, 6 bytes\n");
    assert_eq!((ended.status, ended.stdout), (1, listing));
}
