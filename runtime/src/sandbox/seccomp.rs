//! The system calls that a sandboxed script can't make. Each fails as if the kernel didn't have it.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule, sock_filter};

use crate::{Error, Result};

const DENIED: &[libc::c_long] = &[
    // Other processes' memory, and the user's keyring.
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    // New namespaces and mounts. The flags of `clone3` can't be inspected, and the C library falls back to `clone`.
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_clone3,
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_fsopen,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_open_by_handle_at,
    // Large parts of the kernel that scripts don't need. A ring could also open sockets past this filter.
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_kexec_load,
    // Memory that no limit would count.
    libc::SYS_memfd_create,
    libc::SYS_memfd_secret,
    libc::SYS_shmget,
    libc::SYS_msgget,
];

/// Matches a call whose arguments are all as listed.
fn rule(arguments: impl IntoIterator<Item = (u8, SeccompCmpOp, u64)>) -> Result<SeccompRule, BackendError> {
    let conditions = arguments.into_iter().map(|(index, test, value)| SeccompCondition::new(index, Dword, test, value));
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

fn compile(allows_unix_sockets: bool) -> Result<BpfProgram, BackendError> {
    let mut rules: BTreeMap<_, _> = DENIED.iter().map(|call| (*call, Vec::new())).collect();
    let new_user = libc::CLONE_NEWUSER as u64;
    rules.insert(libc::SYS_clone, vec![rule([(0, MaskedEq(new_user), new_user)])?]);
    // TIOCSTI and TIOCLINUX type into a terminal.
    rules.insert(libc::SYS_ioctl, vec![rule([(1, Eq, 0x5412)])?, rule([(1, Eq, 0x541c)])?]);
    // Other families, such as a virtual machine's sockets, are not confined by a network namespace.
    let mut families = vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    if allows_unix_sockets {
        families.push(libc::AF_UNIX);
    } else {
        // One of a pair of datagram sockets can be sent to any path.
        let kinds = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule([(1, MaskedEq(0xf), kind as u64)]));
        rules.insert(libc::SYS_socketpair, kinds.into_iter().collect::<Result<_, _>>()?);
    }
    rules.insert(libc::SYS_socket, vec![rule(families.into_iter().map(|family| (0, Ne, family as u64)))?]);
    let denied = SeccompAction::Errno(libc::ENOSYS as u32);
    let rules = rules.into_iter().map(|(call, rules)| (call as _, rules)).collect();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, denied.clone(), std::env::consts::ARCH.try_into()?)?;

    // On x86-64, every call has a second number with bit 30 set.
    let step = |code: u32, jf: u8, k: u32| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 1 << 30),
        step(libc::BPF_RET | libc::BPF_K, 0, denied.into()),
    ];
    program.extend(BpfProgram::try_from(filter)?);
    Ok(program)
}

/// A Unix socket can be connected to even where it is mounted read-only. So a script that sees any of the user's
/// folders can't make one.
pub(super) fn filter(allows_unix_sockets: bool) -> Result<BpfProgram> {
    compile(allows_unix_sockets).map_err(|error| Error::failed(format!("can't make a seccomp filter: {error}")))
}

/// As the kernel, and so bubblewrap, takes it.
pub(super) fn to_bytes(program: &BpfProgram) -> Vec<u8> {
    let bytes =
        |step: &sock_filter| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat();
    program.iter().flat_map(bytes).collect()
}
