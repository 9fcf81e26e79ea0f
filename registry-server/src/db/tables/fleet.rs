//! What machines have reported.

tables! {
    machine = "machines" {
        /// From the hash of the user and the machine's own id.
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub machine: String,
        pub account: Text<Handle>,
        pub label: String,
        pub client: String,
        pub managed: bool,
        pub hooks: Json<Vec<String>>,
        pub left_out: i64,
        /// The machine's word for its last report.
        pub digest: String,
        pub log_size: i64,
        pub revision: i64,
        pub first_seen: i64,
        pub last_seen: i64,
    }

    /// A skill in a state, which many machines share.
    fleet_item = "fleet_items" {
        /// From the hash of the other columns.
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub name: String,
        pub version: Option<Text<Version>>,
        pub digest: Option<Text<ContentDigest>>,
        pub state: String,
        pub on_disk: bool,
        /// Whether its name is only a folder's, and no skill's here.
        pub unmanaged: bool,
    }

    /// An item in a machine's last report.
    holding = "holdings" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub machine: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub item: i64,
        pub since: i64,
        pub assigned: bool,
        pub projects: Json<Vec<String>>,
        /// All that any report since then has listed, for a secret may have been read before its grant ended.
        pub granted: Json<Vec<String>>,
        /// From the hash of what the last report said of it.
        pub mark: i64,
    }

    /// An item that was on a machine's disk.
    past_holding = "past_holdings" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub item: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub machine: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub since: i64,
        pub ended: i64,
        pub granted: Json<Vec<String>>,
    }

    /// A revoked version, under the same id.
    incident = "incidents" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub revoked_at: i64,
        /// Whether the webhook for its end is still to come.
        pub is_open: bool,
        /// How many machines' records went while they had it.
        pub forgotten: i64,
    }
}
