package codec

// MySQL's error codes, named after its ER_ constants.
const (
	ErDBCreateExists                   = 1007
	ErConCount                         = 1040
	ErOutOfResources                   = 1041
	ErHandshake                        = 1043
	ErDBAccessDenied                   = 1044
	ErAccessDenied                     = 1045
	ErNoDB                             = 1046
	ErUnknownCom                       = 1047
	ErBadNull                          = 1048
	ErBadDB                            = 1049
	ErTableExists                      = 1050
	ErBadTable                         = 1051
	ErServerShutdown                   = 1053
	ErBadField                         = 1054
	ErDupEntry                         = 1062
	ErParse                            = 1064
	ErEmptyQuery                       = 1065
	ErNonUniqTable                     = 1066
	ErNoSuchThread                     = 1094
	ErKillDenied                       = 1095
	ErTableNotLockedForWrite           = 1099
	ErTableNotLocked                   = 1100
	ErWrongDBName                      = 1102
	ErWrongTableName                   = 1103
	ErUnknown                          = 1105
	ErUnknownTable                     = 1109
	ErTooManyFields                    = 1117
	ErWrongValueCountOnRow             = 1136
	ErCantReopenTable                  = 1137
	ErTableAccessDenied                = 1142
	ErNoSuchTable                      = 1146
	ErNetPacketTooLarge                = 1153
	ErNetPacketsOutOfOrder             = 1156
	ErNetRead                          = 1158
	ErUpdateWithoutKeyInSafeMode       = 1175
	ErLockWaitTimeout                  = 1205
	ErWrongArguments                   = 1210
	ErLockDeadlock                     = 1213
	ErUserLimitReached                 = 1226
	ErSpecificAccessDenied             = 1227
	ErNoDefault                        = 1230
	ErWrongValueForVar                 = 1231
	ErWrongTypeForVar                  = 1232
	ErNotSupportedYet                  = 1235
	ErSubqueryNo1Row                   = 1242
	ErUnknownStmtHandler               = 1243
	ErNotSupportedAuthMode             = 1251
	ErDeprecated                       = 1287
	ErNonUpdatableTable                = 1288
	ErOptionPreventsStatement          = 1290
	ErTruncatedWrongValue              = 1292
	ErUnsupportedPS                    = 1295
	ErSPDoesNotExist                   = 1305
	ErQueryInterrupted                 = 1317
	ErNonUpdatableColumn               = 1348
	ErTriggerDoesNotExist              = 1360
	ErNoDefaultForField                = 1364
	ErTruncatedWrongValueForField      = 1366
	ErProcAccessDenied                 = 1370
	ErPSManyParam                      = 1390
	ErXAERNota                         = 1397
	ErXAERRMErr                        = 1401
	ErXARBRollback                     = 1402
	ErTableDefChanged                  = 1412
	ErStmtHasNoOpenCursor              = 1421
	ErRowIsReferenced                  = 1451
	ErNoReferencedRow                  = 1452
	ErMaxPreparedStmtCountReached      = 1461
	ErAutoincReadFailed                = 1467
	ErNonInsertableTable               = 1471
	ErEventDoesNotExist                = 1539
	ErCantChangeTxCharacteristics      = 1568
	ErNeedReprepare                    = 1615
	ErDeprecatedAlt                    = 1681
	ErDataOutOfRange                   = 1690
	ErCantExecuteInReadOnlyTransaction = 1792
	ErMalformedPacket                  = 1835
	ErQueryTimeout                     = 3024
	ErSecureTransportRequired          = 3159
	ErRangeLimit                       = 3170
	ErLockNowait                       = 3572
	ErCheckViolated                    = 3819
	ErClientLocalFilesDisabled         = 3948
	ErClientInteractionTimeout         = 4031
)

// MariaDB's codes for events that MySQL numbers otherwise.
const (
	ErAutoincRange     = 167
	ErConnectionKilled = 1927
	ErConstraintFailed = 4025
)
