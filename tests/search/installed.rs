//! The installed skills that suit a request.

use super::*;

#[test]
fn a_prompt_lists_the_skills_that_suit_a_task_within_the_budget() {
    let user = User::new();
    for (name, description) in SKILLS {
        write(&user, if name == "pdf-tools" { "skills/office" } else { "skills" }, name, description);
    }
    let prompt = |request: &str, flags: &str| {
        Run::from(user.command(&format!("prompt {flags} --query")).arg(request).output().unwrap()).exits(0).stdout
    };
    let names = |text: String| {
        Vec::from_iter(text.split("name=\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()))
    };
    let request = "How do I sumarize a meeting transcript?";
    assert_eq!(names(prompt(request, "")), ["minutes", "rooms"]);
    assert_eq!(names(prompt(request, "--top 1")), ["minutes"]);
    assert_eq!(prompt("--zebra", ""), "");
    let short = prompt(request, "--budget 140");
    assert!(short.len() <= 140 && short.contains("minutes") && short.contains("<left_out count=\"1\"/>"), "{short}");

    assert!(prompt("some office work", "").contains("<skill name=\"pdf-tools\" category=\"office\">"));
    assert!(prompt("rain", "").contains("<skill name=\"weather\">"));
    user.ok("disable minutes");
    assert_eq!(names(prompt(request, "")), ["rooms"]);
    user.configure("{ skills: { agents: { helper: ['weather'] } } }");
    assert_eq!(names(prompt("rain at the meeting", "--agent-id helper")), ["weather"]);
}
