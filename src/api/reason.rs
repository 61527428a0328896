//! The reasons that conditions and faults carry.
//!
//! Reasons are part of the API, and each one has an entry in docs/runbook.md.

use std::fmt;

/// What a reason asks of whoever reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The condition holds.
    Healthy,
    /// Work is under way, and nothing is wrong.
    Waiting,
    /// The user has asked for the pipeline to stand still.
    Held,
    /// A fault that may pass by itself.
    Transient,
    /// A fault that stays until a person fixes it.
    NeedsPerson,
}

/// Declares `Reason` from a list of the reasons in each class.
///
/// A reason is published under the name of its variant. A reason that is listed as `Variant as
/// Other` is published under the name `Other` instead, and differs from `Other` only in its class.
macro_rules! reasons {
    (@name $variant:ident) => { stringify!($variant) };
    (@name $variant:ident $name:ident) => { stringify!($name) };
    ($($class:ident: $($variant:ident $(as $name:ident)?),+;)+) => {
        /// One word for the cause of a condition or a fault, for programs to act on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reason {
            $($($variant,)+)+
        }

        impl Reason {
            /// Every reason, in the order of the list.
            pub const ALL: &[Self] = &[$($(Self::$variant,)+)+];

            /// Returns what the reason asks of whoever reads it.
            pub fn class(self) -> Class {
                match self {
                    $($(Self::$variant)|+ => Class::$class,)+
                }
            }

            /// Returns the name under which the reason is published.
            pub fn as_str(self) -> &'static str {
                match self {
                    $($(Self::$variant => reasons!(@name $variant $($name)?),)+)+
                }
            }
        }
    };
}

reasons! {
    Healthy:
        Serving,
        KeptCurrent,
        Valid,
        MarkersArriving,
        WithinBudget,
        NearBudget,
        WithinRetention,
        NearRetention,
        UpToDate,
        EqualToSource;

    Waiting:
        Pending,
        Backfilling,
        NotLoaded,
        NotYetVerified,
        Verifying,
        AwaitingApproval,
        Soaking,
        CatchingUp,
        NoAlias,
        ForeignIndex,
        GapOpen,
        Repaired,
        ConnectorStarting,
        ConnectorResetting,
        WaitingForTransactions,
        AwaitingVectors,
        ComparingSource,
        TakingOver,
        Deleting;

    Held:
        Suspended,
        Pinned,
        Paused;

    NeedsPerson:
        VerificationFailed,
        CheckFailed,
        DriftRecurs,
        IndexAltered,
        AnotherCluster,
        DocumentsRejected,
        RoutingDiffers,
        InvalidPin,
        InvalidSpec,
        UnknownTable,
        UnknownColumn,
        ColumnRetyped,
        PlanOutdated,
        UnsupportedTable,
        NoKey,
        UnsupportedKey,
        InvalidJoin,
        JoinNotUnique,
        InvalidQuery,
        NoPath,
        InvalidExpression,
        FieldCollision,
        ReplicaIdentity,
        RowSecurity,
        PublicationInvalid,
        InvalidUri,
        SourceLoginFailed,
        UnsupportedServer,
        NotPrimary,
        WalLevel,
        BinlogSettings,
        PermissionDenied,
        SourceRefused,
        OverBudget,
        ConnectRefused,
        KafkaRefused,
        SearchLoginFailed,
        SearchRefused,
        AliasConflict,
        AliasIsIndex,
        SecretMissing,
        InvalidCertificate,
        NameTaken,
        StateUnreadable,
        KubernetesRefused,
        DeletionBlocked,
        ModelLoginFailed,
        ModelRefused, TransformLoginFailed, TransformRefused,
        InternalError;

    Transient:
        Lagging,
        SourceUnavailable,
        TableLocked,
        SourceSlow,
        SourceReplaced,
        CommitNotVisible,
        ReplicaBehind,
        ReplicaUnavailable,
        SlotLost,
        PastRetention,
        MarkersMissing,
        ChangesUnconfirmed,
        ConnectorStopped,
        ConnectorFailed,
        ConnectUnavailable,
        ConnectorInvalid as ConnectRefused,
        KafkaUnavailable,
        SearchUnavailable,
        IndexBlocked,
        ShardUnavailable,
        SpotChecksStopped,
        CopyIncomplete,
        IndexersUnavailable,
        NameNotYetFree as NameTaken,
        KubernetesUnavailable,
        TimedOut,
        ModelUnavailable, TransformUnavailable;
}

impl Reason {
    /// Returns the reason that is published under this name. If two are, it returns the first.
    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|reason| reason.as_str() == name)
    }

    /// Returns true for the reasons that a transform's failures have.
    pub fn is_of_the_transform(self) -> bool {
        matches!(
            self,
            Self::TransformLoginFailed | Self::TransformRefused | Self::TransformUnavailable
        )
    }

    /// Returns true if the fault stays until a person fixes it.
    pub fn needs_person(self) -> bool {
        self.class() == Class::NeedsPerson
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
