//! The rules about what a reviewer, or the scanner, can't see.

use super::{OPEN, table};

table! {
    COMPILED_CODE "compiled-code" High OPEN
        "A native program or bytecode, which can differ from any source beside it"
        "Ship the source alone, or declare an install step from a package manager.";
    UNINSPECTED "uninspected" High OPEN
        "Content that can't be opened within the limits"
        "Ship the files unpacked and unencoded.";
    ENCODED_COMMAND "encoded-command" High OPEN
        "Base64 or hex that hides something another rule finds"
        "Write it out in plain text.";
    HIDDEN_HOST "hidden-host" High OPEN
        "A secret goes to a host whose name is encoded, or is put together from pieces"
        "Write the host's name out in plain text.";
    INSTALL_LINK "install-link" High OPEN
        "Sends the reader to a link for something to install, and nothing vouches for the link"
        "Declare an install step from a package manager, or link to the package's page in its index.";
    HIDDEN_TEXT "hidden-text" High OPEN
        "Invisible characters that carry a message or reorder the text"
        "Remove them. `registry diff` and the review page spell them out.";
    INVISIBLE_CHARACTER "invisible-character" Warn OPEN
        "An invisible character inside a word, or a terminal escape"
        "Remove it, or write it as an escape sequence.";
    PADDING "padding" Warn OPEN
        "So much blank space that a reader would miss what follows"
        "Remove the blank space.";
    NESTED_ARCHIVE "nested-archive" Warn OPEN
        "An archive or office document. Its files were scanned too"
        "Ship the files unpacked if you can, so that reviewers see what changes.";
    OPAQUE_FILE "opaque-file" Warn OPEN
        "A PDF or other binary file, of which only the plain text was scanned"
        "Ship it as text if you can.";
    LEFT_OUT "left-out" Note OPEN
        "Files in the folder that were not scanned, and would not be published"
        "If you will use this folder as it is, scan it with `--no-ignore`, and delete `node_modules` and `__pycache__`.";
    MEDIA_FILE "media-file" Note OPEN
        "An image, font, sound or video. What it shows was not scanned"
        "Nothing, unless it holds instructions: put those in text.";
}
