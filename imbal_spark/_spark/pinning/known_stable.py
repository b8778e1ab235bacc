"""What is known to give the same rows at every read, under the names that query plans use.

`stability` trusts only these names. A name that is missing here costs a copy of the input. A name that is here by
mistake gives wrong results.
"""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


PASSIVE_OPERATORS = _names("""
    Range LocalTableScan EmptyRelation OneRowRelation CommandResult InMemoryTableScan InMemoryRelation
    AdaptiveSparkPlan AQEShuffleRead BroadcastQueryStage ShuffleQueryStage TableCacheQueryStage ResultQueryStage
    BroadcastExchange ReusedExchange Subquery ReusedSubquery SubqueryBroadcast SubqueryAdaptiveBroadcast
    Union Coalesce CollectMetrics ColumnarToRow RowToColumnar
    Adapter ResultStage ShuffleMapStage ShuffleExchangeSource
""")
"""Operators that hold constant rows or only pass rows on.

A cache is among them because a plan also lists the nodes behind a cached DataFrame, and those are checked.
"""

COMPUTING_OPERATORS = _names("""
    Project Filter Generate Expand Sort Exchange ShuffleExchangeSink
    BroadcastHashJoin ShuffledHashJoin SortMergeJoin BroadcastNestedLoopJoin CartesianProduct
    HashAggregate ObjectHashAggregate SortAggregate GroupingAgg Agg
""")
"""Operators that are stable if the functions that they call are."""

HIVE_FILE_FORMATS = (
    "org.apache.hadoop.hive.serde2.",
    "org.apache.hadoop.hive.ql.io.",
    "org.apache.hive.hcatalog.data.JsonSerDe",
    "org.openx.data.jsonserde.",
)
"""The SerDe classes of Hive tables that are files. Others may stand for a live system, such as HBase or Kafka."""

_AGGREGATES = _names("count min max bit_and bit_or bit_xor bloom_filter_agg")
"""Aggregates whose results do not depend on the order of the rows. `first` and a floating-point `sum` do."""

_NUMBERS = _names("""
    abs acos acosh asin asinh atan atan2 atanh bin bit_count bit_get bround cbrt ceil ceiling conv cos cosh cot csc
    degrees div e exp expm1 factorial floor getbit greatest hex hypot isnan least ln log log10 log1p log2 mod nanvl
    negative pi pmod positive pow power radians rint round sec shiftleft shiftright shiftrightunsigned sign signum sin
    sinh sqrt tan tanh try_add try_divide try_mod try_multiply try_subtract unhex width_bucket
    vector_cosine_similarity vector_inner_product vector_l2_distance vector_norm vector_normalize
""")
_TEXT = _names("""
    aes_decrypt ascii base64 bit_length btrim char char_length character_length chr collate collation concat concat_ws
    contains crc32 decode elt encode endswith find_in_set format_number format_string hash ilike initcap instr
    is_valid_utf8 lcase left len length levenshtein like likeall likeany locate lower lpad ltrim luhn_check
    make_valid_utf8 mask md5 notlikeall notlikeany octet_length overlay parse_url position printf quote regexp
    regexp_count regexp_extract regexp_extract_all regexp_instr regexp_like regexp_replace regexp_substr repeat replace
    reverse right rlike rpad rtrim sentences sha sha1 sha2 soundex space split split_part startswith stringsplitsql
    substr substring substring_index to_binary to_char to_number to_varchar translate trim try_parse_url try_to_binary
    try_to_number try_url_decode ucase unbase64 upper url_decode url_encode xxhash64
""")
_TIMES = _names("""
    add_months convert_timezone date_add date_diff date_format date_from_unix_date date_part date_sub date_trunc dateadd
    datediff datepart day dayname dayofmonth dayofweek dayofyear extract from_unixtime from_utc_timestamp gettimestamp
    hour last_day make_date make_dt_interval make_interval make_time make_timestamp make_timestamp_ltz
    make_timestamp_ntz make_ym_interval minute month monthname months_between next_day precisetimestampconversion
    quarter second secondwithfraction subtractdates subtracttimestamps timestamp_micros timestamp_millis
    timestamp_seconds timestampadd timestampdiff to_date to_time to_timestamp to_timestamp_ltz to_timestamp_ntz
    to_unix_timestamp to_utc_timestamp trunc try_make_interval try_make_timestamp try_to_date try_to_timestamp unix_date
    unix_micros unix_millis unix_seconds unix_timestamp weekday weekofyear year yearofweek
    extractansiintervaldays extractansiintervalhours extractansiintervalminutes extractansiintervalmonths
    extractansiintervalseconds extractansiintervalyears extractintervaldays extractintervalhours extractintervalminutes
    extractintervalmonths extractintervalseconds extractintervalyears multiply_interval divide_interval
""")
_COLLECTIONS = _names("""
    aggregate array array_append array_compact array_contains array_distinct array_except array_insert array_intersect
    array_join array_max array_min array_position array_prepend array_remove array_repeat array_size array_sort
    array_union arrays_overlap arrays_zip cardinality element_at exists explode filter flatten forall generatorouter get
    inline lambdafunction map map_concat map_contains_key map_entries map_filter map_from_arrays map_from_entries
    map_keys map_values map_zip_with named_struct posexplode reduce replicaterows sequence size slice sort_array stack
    str_to_map struct transform transform_keys transform_values try_element_at unwrap_udt update_fields zip_with
""")
_DOCUMENTS = _names("""
    from_avro from_csv from_json from_protobuf from_xml get_json_object is_variant_null json_array_length
    json_object_keys json_tuple parse_json schema_of_variant to_avro to_csv to_json to_protobuf to_variant_object to_xml
    try_parse_json try_variant_get variant_explode variant_get xpath xpath_boolean xpath_double xpath_float xpath_int
    xpath_long xpath_number xpath_short xpath_string st_asbinary st_geogfromwkb st_geomfromwkb st_setsrid st_srid
""")
_CONDITIONS_AND_CASTS = _names("""
    assert_true atleastnnonnulls between coalesce equal_null if ifnull isnotnull isnull nullif nullifzero nvl nvl2
    raise_error zeroifnull ansi_cast cast try_cast toprettystring typeof
    input_file_block_length input_file_block_start input_file_name
""")
_ADDED_BY_SPARK = _names("""
    assertnotnull checkoverflow collationkey dynamicpruningexpression knownfloatingpointnormalized knownnotcontainsnull
    knownnotnull knownnullable makedecimal mapsort might_contain normalizenanandzero promote_precision tryeval
    unscaledvalue invoke static_invoke hashpartitioning rangepartitioning roundrobinpartitioning
    arraytype chartype decimal decimaltype list maptype some structfield structtype varchar varchartype
""")

FUNCTIONS = (
    _AGGREGATES | _NUMBERS | _TEXT | _TIMES | _COLLECTIONS | _DOCUMENTS | _CONDITIONS_AND_CASTS | _ADDED_BY_SPARK
)
"""The stable functions, in lower case."""

HELPER_CLASSES = _names("""
    Base32 Base64 BitmapExpressionUtils ByteArray CharVarcharCodegenUtils DateTimeUtils Encode ExpressionImplUtils
    JsonExpressionUtils SchemaOfVariant StringDecode STUtils UnBase32 UrlCodec VariantExpressionEvalUtils
    VectorFunctionImplUtils
""")
"""Spark runs some built-in functions as static methods of these classes, and prints those in their place."""

HELPER_METHODS = _names("evaluate isValid makeValid")
"""Spark runs other built-in functions as these methods of an object."""

RANDOM_HELPER_METHOD = "aesEncrypt"
"""The exception among the methods of `HELPER_CLASSES`: it draws a random initialisation vector."""
