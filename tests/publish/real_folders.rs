//! Skills as they are in real repositories.

use crate::harness::*;

fn titled(user: &User, folder: &str, title: &str) {
    user.write(&format!("{folder}/SKILL.md"), format!("---\nname: {title}\ndescription: For tests.\n---\nText.\n"));
}

#[test]
fn identical_copies_are_one_skill_and_different_ones_stop_no_other() {
    let server = Server::start();
    let admin = server.admin();
    for folder in ["skills/notes", ".claude/skills/notes", "skills/csv", ".claude/skills/csv"] {
        titled(&admin, &format!("../repo/{folder}"), folder.rsplit('/').next().unwrap());
    }
    admin.write("../repo/skills/csv/more.md", "More.");
    for (line, done) in [("install ../repo --yes", "Installed notes"), ("publish ../repo", "notes@1.0.0 published")] {
        admin.run(line).exits(1).says(done).says("are both named `csv`");
    }
    assert!(admin.read("skills.lock").contains("repo/skills/notes"));
}

#[test]
fn a_skill_below_the_roots_own_can_be_named() {
    let user = User::new();
    titled(&user, "../repo", "whole");
    titled(&user, "../repo/skills/inner", "inner");
    user.ok("install ../repo --skill inner --yes").says("Installed inner");
    user.ok("install ../repo --dry-run --yes").says("skills/inner is inside another");
}

#[test]
#[ignore = "needs git"]
fn a_submodule_and_a_link_out_of_the_tree_are_named() {
    let (server, user) = (Server::start(), User::new());
    for folder in ["notes", "vendored", "notes/shared"] {
        titled(&user, &format!("../repo/{folder}"), folder.rsplit('/').next().unwrap());
    }
    for folder in ["../repo/vendored", "../repo/notes/shared"] {
        user.commit(folder);
    }
    user.write(
        "../repo/.gitmodules",
        "[submodule \"v\"]\r\n\tpath = vendored\r\n[submodule \"s\"]\r\n\tpath = notes/shared\r\n",
    );
    #[cfg(unix)]
    user.link("../repo/linked", "../elsewhere");
    user.commit("../repo");
    user.git("..", "clone -q repo clone");
    let address = format!("file://{}", user.path("../repo").canonicalize().unwrap().display());
    let runs = [
        user.ok(&format!("install {address} --yes")),
        server.admin().ok(&format!("import {address}")),
        user.ok("scan ../clone"),
    ];
    for run in runs {
        run.says("vendored is a submodule")
            .says("notes/shared is a submodule")
            .says("linked is a link out of the tree");
    }
    user.run(&format!("install {address} --skill vendored")).exits(1).says("vendored is a submodule");
}

#[test]
#[ignore = "needs git"]
fn an_address_from_a_browser_is_installed_or_corrected() {
    let user = User::new();
    titled(&user, "../repo/skills/notes", "notes");
    user.commit("../repo");
    user.git("../repo", "branch fix/typo");
    let (host, root) = (tiny_http::Server::http("127.0.0.1:0").unwrap(), user.path("../repo"));
    let url = format!("http://{}/acme/repo", host.server_addr());
    // It serves only the address with `.git`, and redirects the others.
    std::thread::spawn(move || {
        for mut request in host.incoming_requests() {
            let Some(service) = request.url().strip_prefix("/acme/repo.git/") else {
                _ = request.respond(
                    tiny_http::Response::empty(301)
                        .with_header("Location: /sign-in".parse::<tiny_http::Header>().unwrap()),
                );
                continue;
            };
            let is_listing = service.starts_with("info/refs");
            let mut git = std::process::Command::new("git");
            git.args(["upload-pack", "--stateless-rpc"]).args(is_listing.then_some("--advertise-refs")).arg(&root);
            let mut git = git.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped()).spawn().unwrap();
            std::io::copy(request.as_reader(), &mut git.stdin.take().unwrap()).unwrap();
            let (start, kind) =
                if is_listing { ("001e# service=git-upload-pack\n0000", "advertisement") } else { ("", "result") };
            let header: tiny_http::Header =
                format!("Content-Type: application/x-git-upload-pack-{kind}").parse().unwrap();
            let body = [start.as_bytes(), &git.wait_with_output().unwrap().stdout].concat();
            _ = request.respond(tiny_http::Response::from_data(body).with_header(header));
        }
    });
    let advice = format!("{url}.git --ref fix/typo");
    user.run(&format!("install {url}/-/tree/fix/typo/skills?ref_type=heads")).exits(1).says(&advice);
    user.ok(&format!("install {advice} --dry-run --yes"));
    user.ok(&format!("install {url} --yes")).says("Installed notes");
    user.ok("update");
    Server::start().admin().ok(&format!("import {url}")).says("notes@1.0.0");
}

#[test]
fn what_will_not_work_once_installed_is_named_and_what_is_listed_as_private_is_left_out() {
    let server = Server::start();
    let admin = server.admin();
    for (path, text) in [
        ("model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12345\n"),
        ("run.sh", "#!/bin/sh\r\necho hello\r\n"),
        ("docs/guide.md", "See [the list](../../common/checklist.md#top), and [the start](../SKILL.md)."),
        (".clawhubignore", "\u{feff}private.md\r\ndrafts/\r\n"),
        (".gitignore", "!private.md\n"),
        ("private.md", "Salaries."),
        ("drafts/next.md", "Soon."),
    ] {
        admin.write(&format!("src/notes/{path}"), text);
    }
    let published = admin.publish("notes", "1.0.0", "").says("left out drafts/, private.md");
    for run in [published, admin.ok("install ./src/notes --yes")] {
        let run = run.says("model.bin is a Git LFS pointer").says("run.sh has CRLF line endings");
        run.says("docs/guide.md links to ../../common/checklist.md, outside the skill");
    }
    assert!(!server.get("/v1/skills/notes/1.0.0")["files"].to_string().contains("private.md"));
}

#[test]
fn titles_in_other_alphabets_never_merge_and_a_name_that_the_publisher_has_is_kept() {
    let server = Server::start();
    let author = server.user("author", "member");
    for (folder, title, name) in [
        ("a", "PDF 转换", "pdf-zhuan-huan@1.0.0"),
        ("b", "PDF 合并", "pdf-he-bing@1.0.0"),
        ("c", "Übersetzung", "ubersetzung@1.0.0"),
        ("d", "U\u{308}bung", "ubung@1.0.0"),
        ("e", "C", "c@1.0.0"),
    ] {
        titled(&author, folder, title);
        author.ok(&format!("publish {folder}")).says(name);
    }
    titled(&author, "f", "C++");
    author.run("publish f").exits(1).says("`C++` would get the name `c`");

    titled(&author, "old", "Größe");
    author.ok("publish old --name gr-e");
    author.write("old/more.md", "More.");
    author.ok("publish old").says("gr-e@1.0.1");
    let upload = zip_of(&[("SKILL.md", "---\nname: Größe\ndescription: For tests.\n---\nThird.\n")]);
    assert_eq!(server.upload_ok("", upload)["name"], "gr-e");
    let other = server.user("other", "member");
    titled(&other, "new", "Größe");
    other.ok("publish new").says("grosse@1.0.0");
}
