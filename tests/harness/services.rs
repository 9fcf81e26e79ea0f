use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Run, Running, Stores, eventually, http};

const SECRET: &str = "only-for-tests";

/// A PostgreSQL and an S3 server of the test's own, which it may stop.
pub(crate) struct Services {
    s3: Option<Running>,
    ports: [u16; 2],
    folder: TempDir,
}

/// Below the range that the system hands out, so that nothing takes it while its server is down.
pub(crate) fn quiet_port() -> u16 {
    static NEXT: std::sync::atomic::AtomicU16 = std::sync::atomic::AtomicU16::new(0);
    let next =
        || 20_000 + (std::process::id() % 100) as u16 * 100 + NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub(crate) fn signal(name: &str, pids: impl IntoIterator<Item = u32>) {
    let pids: Vec<_> = pids.into_iter().map(|pid| pid.to_string()).collect();
    Command::new("sh").args(["-c", r#"kill "$@""#, "-", &format!("-{name}")]).args(pids).status().unwrap();
}

impl Services {
    pub(crate) fn start() -> Self {
        let mut services = Self { s3: None, ports: [quiet_port(), quiet_port()], folder: tempfile::tempdir().unwrap() };
        Command::new("chmod").arg("777").arg(services.folder.path()).status().unwrap();
        services.postgres("initdb -A trust -U postgres -E UTF8 --no-locale --no-sync").exits(0);
        services.start_postgres();
        services.start_s3();
        let mut curl = Command::new("curl");
        curl.args([
            "-fsS",
            "--noproxy",
            "*",
            "-X",
            "PUT",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            &format!("tests:{SECRET}"),
        ]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", &format!("{}/skills", services.s3_url())]);
        eventually(|| curl.output().unwrap().status.success().then_some(()));
        services
    }

    pub(crate) fn s3_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[1])
    }

    pub(crate) fn stores(&self, replicas: usize) -> Stores {
        let fixed = [
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "tests"),
            ("AWS_SECRET_ACCESS_KEY", SECRET),
        ];
        let endpoints = ["AWS_ENDPOINT", "AWS_ENDPOINT_URL"].map(|name| (name, self.s3_url()));
        Stores {
            database: Some(format!("postgres://postgres@127.0.0.1:{}", self.ports[0])),
            storage: Some("s3://skills".to_owned()),
            variables: fixed.map(|(name, value)| (name, value.to_owned())).into_iter().chain(endpoints).collect(),
            replicas,
        }
    }

    fn postgres(&self, line: &str) -> Run {
        // Debian keeps these off the PATH, and they refuse to run as root.
        let script = r#"PATH=$PATH:$(ls -d /usr/lib/postgresql/*/bin | sort -V | tail -1)
            [ "$(id -u)" != 0 ] || set -- setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
            exec "$@""#;
        let mut command = Command::new("sh");
        command.args(["-c", script, "-"]).args(line.split(' ')).current_dir(self.folder.path());
        command
            .env("PGDATA", self.folder.path().join("postgres"))
            .env("PGPORT", self.ports[0].to_string())
            .output()
            .unwrap()
            .into()
    }

    pub(crate) fn start_postgres(&self) {
        self.postgres("pg_ctl start --wait --log postgres.log -o -h127.0.0.1 -o --unix_socket_directories=").exits(0);
    }

    /// As a crash would, with no checkpoint.
    pub(crate) fn stop_postgres(&self) {
        self.postgres("pg_ctl stop --mode immediate");
    }

    pub(crate) fn postgres_processes(&self) -> Vec<u32> {
        let read = |path: &Path| std::fs::read_to_string(path).unwrap();
        let main = read(&self.folder.path().join("postgres/postmaster.pid")).lines().next().unwrap().to_owned();
        let children = Run::from(Command::new("pgrep").args(["-P", &main]).output().unwrap()).stdout;
        children.lines().chain([main.as_str()]).map(|pid| pid.parse().unwrap()).collect()
    }

    pub(crate) fn start_s3(&mut self) {
        let mut minio = Command::new("minio");
        minio.args([
            "server",
            "--quiet",
            "--certs-dir",
            "certs",
            "--address",
            &self.s3_url().replace("http://", ""),
            "s3",
        ]);
        minio.envs([
            ("MINIO_ROOT_USER", "tests"),
            ("MINIO_ROOT_PASSWORD", SECRET),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
        ]);
        self.s3 = Some(Running(
            minio.current_dir(self.folder.path()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        ));
        eventually(|| {
            http().get(format!("{}/minio/health/cluster", self.s3_url())).send().ok()?.error_for_status().ok()
        });
    }

    pub(crate) fn stop_s3(&mut self) {
        self.s3 = None;
    }

    pub(crate) fn s3_process(&self) -> u32 {
        self.s3.as_ref().unwrap().0.id()
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.stop_postgres();
    }
}
