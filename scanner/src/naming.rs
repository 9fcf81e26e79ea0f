//! Makes a skill's name from its title, so that two skills never get one name unnoticed.

use registry_protocol::SkillName;
use unicode_normalization::UnicodeNormalization;

/// A name, and the title that it was made from.
#[derive(Debug, Clone)]
pub struct Naming {
    pub name: SkillName,
    /// What release 0.1.0 made of the title, if that is another name. It dropped every letter outside ASCII.
    pub earlier: Option<SkillName>,
    pub title: String,
}

/// What tells titles apart, as it does `C` from `C++`.
fn essence(title: &str) -> String {
    title.nfc().filter(|c| c.is_alphanumeric() || matches!(c, '+' | '#')).flat_map(char::to_lowercase).collect()
}

fn is_lossy(title: &str) -> bool {
    !essence(title).bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn transliterated(title: &str) -> Option<SkillName> {
    let letters: String = title.nfc().map(|c| if c.is_alphanumeric() { c } else { ' ' }).collect();
    SkillName::from_title(&deunicode::deunicode_with_tofu(&letters, " "))
}

impl Naming {
    /// A title with some ASCII in it comes before one with none.
    pub(crate) fn of(stated: Option<&str>, folder: Option<&str>) -> Option<Self> {
        let titles = || stated.into_iter().chain(folder);
        let title = titles().find(|title| SkillName::from_title(title).is_some()).or_else(|| titles().next())?;
        let name = transliterated(title)?;
        let earlier = SkillName::from_title(title).filter(|earlier| *earlier != name);
        Some(Self { name, earlier, title: stated.unwrap_or(title).to_owned() })
    }

    /// Whether the name has lost something of the title, so that [`settle`](Self::settle) needs to look anything up.
    pub fn is_lossy(&self) -> bool {
        is_lossy(&self.title)
    }

    /// The name to publish under. `title_of` gives the title of the publisher's skill of a name, if they have one.
    pub fn settle(self, title_of: impl Fn(&SkillName) -> Option<String>) -> Result<SkillName, String> {
        let is_same = |title: &String| essence(title) == essence(&self.title);
        if let Some(earlier) =
            self.earlier.as_ref().filter(|earlier| title_of(earlier).is_some_and(|title| is_same(&title)))
        {
            return Ok(earlier.clone());
        }
        match title_of(&self.name).filter(|title| (self.is_lossy() || is_lossy(title)) && !is_same(title)) {
            Some(other) => Err(format!("`{}` would get the name `{}`, which `{other}` has", self.title, self.name)),
            None => Ok(self.name),
        }
    }
}
