//! The rules about an archive's shape, its kinds of file and its manifest.

use super::{FIXED, OPEN, table};

// Whatever stops a file from being read or stored is fixed, or a policy could publish half a skill.
table! {
    LINK "link" Block FIXED
        "A symbolic or hard link, which can point outside the skill"
        "Replace the link with a copy of the file.";
    SPECIAL_FILE "special-file" Block FIXED
        "A device, pipe or socket"
        "Remove it: a skill holds only regular files.";
    UNSAFE_PATH "unsafe-path" Block FIXED
        "A path that leaves the skill, is too long, or that some system can't hold"
        "Rename it, with a short path relative to the skill's folder.";
    PATH_COLLISION "path-collision" Block FIXED
        "Two paths that some system takes for the same"
        "Rename or remove one of them.";
    VCS_FOLDER "vcs-folder" Block FIXED
        "A `.git`, `.hg` or `.svn` entry, whose hooks and settings can run programs"
        "Leave it out of the archive, or publish the folder, which leaves it out for you.";
    NODE_MODULES "node-modules" Block FIXED
        "A `node_modules` folder"
        "Leave it out, and declare an install step under `metadata.openclaw.install` in SKILL.md.";
    FILE_TOO_LARGE "file-too-large" Block FIXED
        "A file over the size limit"
        "Remove or split the file, or ask the operator to raise `file-bytes`.";
    SKILL_TOO_LARGE "skill-too-large" Block FIXED
        "A skill that unpacks to more than the size limit, as a decompression bomb does"
        "Remove large files, or ask the operator to raise `total-bytes`.";
    TOO_MANY_FILES "too-many-files" Block FIXED
        "More files than the limit"
        "Remove files or list them in .gitignore, or ask the operator to raise `files`.";
    ARCHIVE_CORRUPT "archive-corrupt" Block FIXED
        "An archive that is damaged, or neither a zip nor a tar.gz"
        "Make it again with `registry pack`, or publish the folder.";
    ARCHIVE_ENCRYPTED "archive-encrypted" Block FIXED
        "An encrypted archive, which can't be scanned"
        "Make it again without a password.";
    MANIFEST_MISSING "manifest-missing" Block FIXED
        "No SKILL.md at the root"
        "Put SKILL.md in the skill's top folder; `registry new NAME` writes one.";
    MANIFEST_INVALID "manifest-invalid" Block FIXED
        "A SKILL.md whose frontmatter can't be read, so that its permissions are unknown"
        "Save it as UTF-8, with valid YAML between two `---` lines. Quote values that hold `: ` or start with a symbol.";
    PERMISSION_INVALID "permission-invalid" Block FIXED
        "A declared permission that can't be compared with another version's"
        "Correct the value that the message names.";
    LIFECYCLE_SCRIPT "lifecycle-script" Block FIXED
        "A package script that a package manager runs by itself"
        "Remove the script, and declare an install step under `metadata.openclaw.install` in SKILL.md.";
    PACKAGE_UNREADABLE "package-unreadable" Block FIXED
        "A package.json that is not valid JSON, so that its scripts are unknown"
        "Correct the JSON, or rename the file if it is a template.";
    PACKAGE_DEPENDENCIES "package-dependencies" Block OPEN
        "Dependencies in package.json, which bring in code that nobody scanned"
        "Remove the block, and declare an install step under `metadata.openclaw.install` in SKILL.md.";
    PRIVATE_KEY "private-key" Block OPEN
        "A private key or key store"
        "Remove it, and replace the key if it has been shared.";
    ENV_FILE "env-file" Block OPEN
        "A `.env` file, which usually holds secrets"
        "Remove it, or keep only placeholders in `.env.example`.";
    NESTED_MANIFEST_INVALID "nested-manifest-invalid" High OPEN
        "A nested SKILL.md whose permissions can't be read"
        "Correct its frontmatter, or rename the file if it is a template.";
    HELPER_SCRIPT "helper-script" Warn OPEN
        "A script that the agent may run"
        "Keep it if the skill needs it. Users approve it once.";
    DEPENDENCY_MANIFEST "dependency-manifest" Warn OPEN
        "A list of packages to install, which nobody scanned"
        "Pin the versions, or declare an install step in SKILL.md.";
    NEEDED_SKILL_UNREADABLE "needed-skill-unreadable" Warn OPEN
        "An entry of `requires.skills` that is not a skill's name, so that it is not installed"
        "Write it as NAME or NAME@RANGE, as in `notes@^1`.";
    FRONTMATTER_MISSING "frontmatter-missing" Note OPEN
        "A SKILL.md with no frontmatter"
        "Start the file with `name` and `description` between two `---` lines.";
    FRONTMATTER_REPAIRED "frontmatter-repaired" Note OPEN
        "Frontmatter that is not valid YAML, but whose meaning is clear"
        "Put the value in quotes, so that strict agents load it too.";
    FRONTMATTER_FIELDS "frontmatter-fields" Note OPEN
        "Fields that the Agent Skills specification doesn't define"
        "Move them under `metadata` if strict agents must load the skill.";
    MANIFEST_CASE "manifest-case" Note OPEN
        "A manifest whose name is in another letter case"
        "Rename it to SKILL.md, as the published archive does.";
    NAME_IRREGULAR "name-irregular" Note OPEN
        "A `name` that is missing, not a slug, or not the folder's"
        "Use the folder's name: lowercase letters and digits, with single hyphens between them.";
    DESCRIPTION_IRREGULAR "description-irregular" Note OPEN
        "A `description` that is missing or over 1,024 characters"
        "Say in a sentence or two what the skill does and when to use it.";
    VERSION_IRREGULAR "version-irregular" Note OPEN
        "A `version` that is not SemVer"
        "Write it as MAJOR.MINOR.PATCH, or publish with `--version`.";
}
