//! The outside sources that the registry follows, and what their runs brought.

tables! {
    upstream = "upstreams" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub settings: Json<UpstreamSettings>,
        /// It is kept, so that its id is not used again, and its batches still name it.
        pub removed: bool,
        pub last_run: Option<Json<UpstreamRun>>,
        /// When the last run ended, or the server last began one.
        pub ran_at: i64,
    }

    /// A run that found something, without the skills that did not change.
    batch = "batches" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub upstream: i64,
        pub run: Json<UpstreamRun>,
    }

    /// A version that a run brought, under the same id.
    batch_version = "batch_versions" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub batch: i64,
        pub upstream: i64,
        /// False once it is known that only a person may release it.
        pub may_release: bool,
    }
}
