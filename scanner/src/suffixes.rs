//! The Public Suffix List. Its lookup is a megabyte of code, which is compiled again for each module that calls it.

/// Such as `co.uk` or `github.io`.
#[inline(never)]
pub(crate) fn of(host: &str) -> Option<psl::Suffix<'_>> {
    psl::suffix(host.as_bytes())
}

/// The suffix and the label before it.
#[inline(never)]
pub(crate) fn domain(host: &str) -> Option<&str> {
    psl::domain_str(host)
}
