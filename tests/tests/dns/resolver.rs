//! CoreDNS for a test cluster, and questions to it.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, Ipv6Addr, TcpStream},
    time::Duration,
};

use pennant_testbed::{Cluster, Cmd, Process, eventually, free_port, scratch_file, tool};
use simple_dns::{CLASS, Name, Packet, Question, RCODE, TYPE, rdata::RData};

/// Not 127.0.0.1, where the testbed holds the UDP port of every port that it hands out.
const ADDRESS: &str = "127.0.0.2";

pub struct Resolver {
    port: u16,
    _coredns: Process,
}

impl Resolver {
    pub fn start(cluster: &Cluster) -> Self {
        let port = free_port();
        let kubeconfig = cluster.kubeconfig();
        let context = cluster.name();
        let corefile = format!(
            ".:{port} {{\n bind {ADDRESS}\n kubernetes cluster.local {{\n  kubeconfig {kubeconfig} {context}\n }}\n}}\n"
        );
        let _coredns = Cmd::new(tool("coredns")).args(["-conf", &scratch_file("Corefile", corefile)]).spawn("coredns");
        let resolver = Self { port, _coredns };
        eventually("CoreDNS to answer", || resolver.ask("kubernetes.default.svc.cluster.local", TYPE::A));
        resolver
    }

    /// The addresses or SRV targets in the answer, sorted, duplicates included.
    pub fn ask(&self, name: &str, type_: TYPE) -> anyhow::Result<Vec<String>> {
        let mut query = Packet::new_query(1);
        query.questions.push(Question::new(Name::new(name)?, type_.into(), CLASS::IN.into(), false));
        let query = query.build_bytes_vec()?;
        let mut stream = TcpStream::connect((ADDRESS, self.port))?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        stream.write_all(&[&u16::try_from(query.len())?.to_be_bytes()[..], &query].concat())?;
        let mut length = [0; 2];
        stream.read_exact(&mut length)?;
        let mut reply = vec![0; u16::from_be_bytes(length).into()];
        stream.read_exact(&mut reply)?;

        let reply = Packet::parse(&reply)?;
        anyhow::ensure!(matches!(reply.rcode(), RCODE::NoError | RCODE::NameError), "{:?}", reply.rcode());
        let text = |data: &RData| match data {
            RData::A(a) => Ipv4Addr::from(a.address).to_string(),
            RData::AAAA(a) => Ipv6Addr::from(a.address).to_string(),
            RData::SRV(srv) => format!("{}:{}", srv.target, srv.port),
            other => format!("{other:?}"),
        };
        let mut answers: Vec<_> = reply.answers.iter().map(|record| text(&record.rdata)).collect();
        answers.sort();
        Ok(answers)
    }
}
