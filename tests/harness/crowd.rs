use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;

use super::{ADMIN_TOKEN, Server, eventually, http, zip_of};

/// Authors who keep publishing, whatever happens, and remember what was acknowledged.
pub(crate) struct Crowd {
    acknowledged: Arc<Mutex<Vec<Value>>>,
    is_done: Arc<AtomicBool>,
    authors: Vec<JoinHandle<()>>,
}

impl Crowd {
    pub(crate) fn start(urls: &[String]) -> Self {
        let (acknowledged, is_done) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::<AtomicBool>::default());
        let author = |author: usize| {
            let (urls, acknowledged, is_done) = (urls.to_vec(), acknowledged.clone(), is_done.clone());
            thread::spawn(move || {
                for number in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    let url = format!("{}/v1/skills?name=crowd-{}", urls[number % urls.len()], number % 7);
                    let archive = zip_of(&[("SKILL.md", &format!("Take {number} by {author} for {}.", urls[0]))]);
                    let reply = http().post(url).bearer_auth(ADMIN_TOKEN).body(archive).send();
                    match reply.map(|reply| (reply.status().as_u16(), reply.json::<Value>())) {
                        Ok((201, Ok(published))) => acknowledged.lock().unwrap().push(published),
                        Ok((status, Ok(problem))) if status != 503 => panic!("{problem}"),
                        _ => thread::sleep(Duration::from_millis(20)),
                    }
                }
            })
        };
        Self { authors: (0..4).map(author).collect(), acknowledged, is_done }
    }

    pub(crate) fn wait_for_more(&self) {
        let count = || self.acknowledged.lock().unwrap().len();
        let before = count();
        eventually(|| (count() > before + 1).then_some(()));
    }

    pub(crate) fn stop(mut self) -> Vec<Value> {
        self.is_done.store(true, Ordering::Relaxed);
        for author in self.authors.drain(..) {
            author.join().unwrap();
        }
        self.acknowledged.lock().unwrap().clone()
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        self.is_done.store(true, Ordering::Relaxed);
    }
}

impl Server {
    /// Each of these is there as it was acknowledged, and nothing that is there is half done.
    #[track_caller]
    pub(crate) fn assert_keeps(&self, acknowledged: &[Value]) {
        assert!(!acknowledged.is_empty(), "nothing was published");
        for published in acknowledged {
            let [name, version] = ["name", "version"].map(|key| published[key].as_str().unwrap());
            let stored = self.get(&format!("/v1/skills/{name}/{version}"));
            assert_eq!([&stored["integrity"], &stored["state"]], [&published["integrity"], &published["state"]]);
        }
        self.operate("check").exits(0).says("No problem");
    }
}

/// The same numbers below `bound` for the same seed, so that a failure can be had again.
pub(crate) fn seeded(seed: &str, bound: u64) -> impl Iterator<Item = u64> {
    (0..).map(move |turn| {
        u64::from_le_bytes(registry_protocol::Hash::of(format!("{seed} {turn}")).as_bytes()[..8].try_into().unwrap())
            % bound
    })
}
