//! Search by meaning.
#![cfg(feature = "embeddings")]

use super::*;

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

#[test]
fn a_model_that_cannot_be_had_stops_the_start_and_says_why() {
    let (folder, hub) = (User::new(), Site::start());
    folder.write("empty/readme.txt", "");
    folder.write("other/config.json", r#"{"model_type": "gpt2"}"#);
    folder.write("other/tokenizer.json", "{}");
    folder.write("other/model.safetensors", "");
    for (model, cause) in [
        ("./missing", "neither a folder nor a model's name"),
        ("empty", "config.json"),
        ("other", "`gpt2`"),
        ("nobody/nothing", "404"),
    ] {
        let mut server = server_command();
        server.current_dir(folder.path("")).env("HF_ENDPOINT", &hub.url);
        server.args(["--listen", "127.0.0.1:0", "--embedding-model", model]);
        Run::from(server.output().unwrap()).exits(1).says(cause).says("hint:");
    }
    assert!(!folder.path("registry-data/models/nobody/nothing").exists());
}

#[test]
#[ignore = "fetches a model from Hugging Face"]
fn a_real_model_finds_by_meaning_shows_similar_skills_and_is_fetched_once() {
    let mut server = Server::start();
    let author = fill(&server);
    let request = "search do I need an umbrella tomorrow";
    assert!(author.names(request).is_empty());

    server.restart(&["--embedding-model", MODEL]);
    let (author, reader) = (server.admin(), server.reader());
    eventually(|| (reader.names(request).first()? == "weather").then_some(()));
    write(&author, "src", "recap", "Summarizes the transcript of a meeting.");
    author.ok("publish src/recap --private").says("is much like what is here already: `minutes`");
    let similar = |session: &Session| {
        let page = session.get("/skills/minutes").text().unwrap();
        ["recap", "weather"].map(|name| page.contains(&format!("/skills/{name}\"")))
    };
    let admin = Session::of(&server, "admin");
    eventually(|| (similar(&admin) == [true, false]).then_some(()));
    assert_eq!(similar(&Session::none(&server)), [false, false]);
    let stranger = server.user("stranger", "member");
    write(&stranger, "src", "digest", "Summarizes the transcript of a meeting.");
    assert!(!stranger.ok("publish src/digest").stderr.contains("recap"));

    write(&author, "src", "rooms", "Finds recipes for dinner.");
    author.ok("publish src/rooms");
    eventually(|| (reader.names("search what should I cook tonight").first()? == "rooms").then_some(()));

    // The same weights with another pooling are another model, whose vectors don't fit the first one's.
    let fetched = server.data().join("models").join(MODEL);
    std::fs::write(fetched.join("1_Pooling/config.json"), r#"{"pooling_mode_cls_token": true}"#).unwrap();
    server.restart(&["--embedding-model", MODEL]);
    assert_eq!(std::fs::read(fetched.join("1_Pooling/config.json")).unwrap().len(), 32);
    let reader = server.reader();
    // By their first tokens, all texts are alike.
    eventually(|| (reader.names(request).len() == 5).then_some(()));
}
