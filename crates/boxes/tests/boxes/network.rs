//! The network in a host that has a `tokio` runtime of its own.

use nyash_kernel::Failure;

use crate::support::Library;

fn listen() -> Result<(), Failure> {
    let library = Library::new();
    let tcp = library.make("TcpBox", &[]).unwrap();
    let listener = library.call_method(&tcp, "listen", &[library.string("127.0.0.1:0")]);
    listener.map(drop).map_err(|_| library.take_failure())
}

#[test]
fn the_network_is_refused_only_inside_a_hosts_asynchronous_task() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let refusal = runtime.block_on(async { listen() }).unwrap_err();
    assert!(matches!(refusal, Failure::Error { message, .. } if message.contains("asynchronous task")));
    assert_eq!(runtime.block_on(runtime.spawn_blocking(listen)).unwrap(), Ok(()));
}
