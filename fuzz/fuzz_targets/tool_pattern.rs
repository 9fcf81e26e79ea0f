//! Splitting is stable, and covering is reflexive, transitive and never crosses tools.
#![no_main]

use registry_protocol::ToolPattern;

libfuzzer_sys::fuzz_target!(|list: &str| {
    let tools: Vec<_> = ToolPattern::split(list).into_iter().take(6).collect();
    for a in &tools {
        assert_eq!(ToolPattern::split(a.as_str()), std::slice::from_ref(a));
        assert!(a.covers(a));
        for b in tools.iter().filter(|b| a.covers(b)) {
            assert_eq!(a.tool(), b.tool());
            assert!(tools.iter().filter(|c| b.covers(c)).all(|c| a.covers(c)));
        }
    }
});
