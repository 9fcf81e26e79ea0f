use crate::harness::*;

#[test]
fn search_ranks_finds_prefixes_and_chinese_and_filters() {
    let server = Server::start();
    let user = server.admin();
    for (name, fields, body) in [
        (
            "archive",
            "description: Keeps old files.\ntags: [Storage]\nallowed-tools: Read Bash(tar:*)",
            "It can hold a PDF.",
        ),
        ("office", "description: Convert a PDF to text at the café.\ncategory: Documents\nallowed-tools: Read", ""),
        ("pdf-tools", "description: Splits pages.\ncategory: documents", ""),
        ("weather", "description: \"查询天气预报\\0\"", ""),
        ("air", "description: 今天的空气", ""),
    ] {
        user.write(&format!("src/{name}/SKILL.md"), format!("---\n{fields}\n---\n{body}"));
    }
    user.ok("publish src");
    for (line, names) in [
        ("pdf", &["pdf-tools", "office", "archive"][..]),
        ("PDF text", &["office"]),
        ("conv", &["office"]),
        ("converting pdfs", &["office"]),
        ("cafe", &["office"]),
        ("天气", &["weather"]),
        ("pdf --category DOCUMENTS", &["pdf-tools", "office"]),
        ("--tag storage", &["archive"]),
        ("pdf --tools read,Write", &["pdf-tools", "office"]),
        ("--owner admin --limit 2", &["air", "archive"]),
        ("--owner nobody", &[]),
        ("\"pages'* ):&|!", &["pdf-tools"]),
        ("%", &[]),
        ("--categories", &["documents"]),
    ] {
        assert_eq!(user.names(&format!("search {line}")), names, "{line}");
    }
}

#[test]
fn pages_cover_every_skill_once() {
    let server = Server::start();
    for n in 0..7 {
        server.upload(&format!("name=skill-{n}"), zip_of(&[("SKILL.md", "Same words.")]));
    }
    for route in ["/v1/skills?limit=3", "/v1/search?q=same&limit=3"] {
        let (mut names, mut page) = (Vec::new(), server.get(route));
        loop {
            names.extend(
                page["items"].as_array().unwrap().iter().map(|skill| skill["name"].as_str().unwrap().to_owned()),
            );
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            page = server.get(&format!("{route}&cursor={cursor}"));
        }
        assert_eq!(names, (0..7).map(|n| format!("skill-{n}")).collect::<Vec<_>>());
    }
}
