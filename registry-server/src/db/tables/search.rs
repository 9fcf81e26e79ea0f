//! What related search keeps. All of it can be made again, so no backup has it.

tables! {
    /// The clock's generation when a skill's listing last changed. A trigger writes it. A new skill has no row.
    skill_change = "skill_changes" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub generation: i64,
    }

    skill_vector = "skill_vectors" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        /// A hash of the vector's format, the model and the text. The vector counts only while those are the same.
        pub source: Text<Hash>,
        pub vector: Vec<u8>,
    }
}
