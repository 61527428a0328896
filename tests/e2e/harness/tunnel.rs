//! A TCP proxy on loopback that can swallow the connections that are open: it closes none, and passes nothing on.

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
};

use super::*;

pub struct Tunnel {
    pub port: u16,
    swallowed: watch::Sender<()>,
    upstream: watch::Sender<u16>,
    task: JoinHandle<()>,
}

impl Tunnel {
    pub fn to(upstream: u16) -> Self {
        let listener = block(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, swallowed) = (
            listener.local_addr().unwrap().port(),
            watch::Sender::new(()),
        );
        let signal = swallowed.clone();
        let upstream = watch::Sender::new(upstream);
        let destination = upstream.clone();
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut outside, _)) = listener.accept().await {
                let mut swallowed = signal.subscribe();
                let mut destination = destination.subscribe();
                connections.spawn(async move {
                    let port = *destination.borrow_and_update();
                    let mut inside = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                    tokio::select! {
                        _ = tokio::io::copy_bidirectional(&mut outside, &mut inside) => return,
                        _ = destination.changed() => return,
                        _ = swallowed.changed() => drop(inside),
                    }
                    std::future::pending().await
                });
            }
        });
        Self {
            port,
            swallowed,
            upstream,
            task,
        }
    }

    /// Closes the open connections, and takes new ones to another port.
    pub fn lead_to(&self, upstream: u16) {
        self.upstream.send_replace(upstream);
    }

    pub fn swallow(&self) {
        self.swallowed.send_replace(());
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.task.abort();
    }
}
