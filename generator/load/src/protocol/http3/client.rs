//! What every QUIC connection to one endpoint starts from.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::crypto::rustls::QuicClientConfig;
use quinn_proto::{
    ClientConfig, Connection, ConnectionHandle, Endpoint, EndpointConfig, TransportConfig,
};
use rustls::crypto::ring::cipher_suite::TLS13_AES_128_GCM_SHA256;
use rustls::pki_types::ServerName;

/// Enough not to hold a server back. Only what follows a lost packet is ever kept.
const STREAM_WINDOW: u32 = 16 << 20;
const CONNECTION_WINDOW: u32 = 64 << 20;
/// A server needs three, and may add some of reserved types.
const SERVER_STREAMS: u8 = 16;
/// Servers forget a silent connection, even one on which they still owe a reply.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

pub struct Client {
    endpoint: Arc<EndpointConfig>,
    config: ClientConfig,
    name: String,
}

impl Client {
    pub fn new(tls: &rustls::ClientConfig, name: &ServerName<'static>) -> Result<Self, String> {
        let mut tls = tls.clone();
        tls.alpn_protocols = vec![b"h3".to_vec()];
        let tls = Arc::new(tls);
        // quinn would panic at a configuration that rustls refuses.
        let version = rustls::quic::Version::V1;
        rustls::quic::ClientConnection::new(tls.clone(), version, name.clone(), Vec::new())
            .map_err(|_| "HTTP/3 needs TLS 1.3, which --tls-version or --tls-cipher rules out")?;
        // The first packets use this suite, whichever the handshake goes on to choose.
        let initial = TLS13_AES_128_GCM_SHA256.tls13();
        let initial = initial.and_then(|suite| suite.quic_suite());
        let crypto = QuicClientConfig::with_initial(tls, initial.expect("ring has it for QUIC"));
        let mut config = ClientConfig::new(Arc::new(crypto.map_err(|cause| cause.to_string())?));
        let mut transport = TransportConfig::default();
        transport
            .stream_receive_window(STREAM_WINDOW.into())
            .receive_window(CONNECTION_WINDOW.into())
            .max_concurrent_bidi_streams(0u8.into())
            .max_concurrent_uni_streams(SERVER_STREAMS.into())
            .datagram_receive_buffer_size(None)
            // The engine has its own timeouts.
            .max_idle_timeout(None)
            .keep_alive_interval(Some(KEEP_ALIVE));
        config.transport_config(Arc::new(transport));
        Ok(Self {
            endpoint: Arc::default(),
            config,
            name: name.to_str().into(),
        })
    }

    /// Each connection has a socket of its own, as separate clients would, and so an endpoint.
    pub(super) fn connect(
        &self,
        server: SocketAddr,
        now: Instant,
    ) -> io::Result<(Endpoint, ConnectionHandle, Connection)> {
        let mut endpoint = Endpoint::new(self.endpoint.clone(), None, true, None);
        let connected = endpoint.connect(now, self.config.clone(), server, &self.name);
        let (handle, connection) = connected.map_err(io::Error::other)?;
        Ok((endpoint, handle, connection))
    }
}
