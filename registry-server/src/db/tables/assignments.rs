//! What machines are to have, and the statements that tell them.

tables! {
    assignment = "assignments" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub audience: Text<Audience>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub collection: Text<SkillName>,
        pub assigned_by: Text<Handle>,
        pub assigned_at: i64,
    }

    /// Every policy that was served. The one with the highest id is in force.
    policy = "policies" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub text: String,
        pub set_by: Text<Handle>,
        pub set_at: i64,
    }

    /// Under its version's id.
    central_approval = "central_approvals" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub skill: Text<SkillName>,
        pub details: Json<CentralApproval>,
    }

    /// A mirror keeps one that is out of date until it gets the next, and so knows what it lacks.
    statement = "statements" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub subject: String,
        /// For a member, its collection and its skill.
        pub member_of: Option<Text<SkillName>>,
        pub skill: Option<Text<SkillName>>,
        pub hash: Text<Hash>,
        /// The exact bytes that were hashed.
        pub body: String,
    }

    /// One row, once there is a statement.
    statement_index = "statement_index" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub revision: i64,
        pub hash: Text<Hash>,
        pub text: String,
    }

    /// On a mirror, the origin's audiences that its own users and teams are in.
    audience_mapping = "audience_mappings" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub account: Text<Handle>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub audience: Text<Audience>,
    }
}
