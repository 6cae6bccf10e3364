"""Every flag of Flashlight's speech programs, old and new, and what training does with it."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


OLD_SWITCHES = _names("mfsc mfcc pow")
OLD_STYLE = OLD_SWITCHES | _names("archdir tokensdir runname")
PATHS = _names("arch archdir tokens tokensdir lexicon datadir rundir runname train valid init inittokens")
FEATURES = OLD_SWITCHES | _names(
    """features_type filterbanks samplerate channels framesizems framestridems devwin mfcccoeffs lowfreqfilterbank
    highfreqfilterbank melfloor localnrmlleftctx localnrmlrightctx"""
)
TARGETS = _names("criterion blank replabel surround wordseparator usewordpiece columns eostoken addseparator")
DECODER = _names(
    """encoderdim attention numattnhead inputfeeding decoderrnnlayer decoderattnround decoderdropout
    am_decoder_tr_layers am_decoder_tr_dropout am_decoder_tr_layerdrop maxdecoderoutputlen attnwindow trainwithwindow
    softwstd softwrate softwoffset minsil maxsil minrate maxrate"""
)
"""What a new decoder is built from."""
OPTIMISATION = _names(
    """onorm sqnorm batchsize netoptim critoptim lr lrcrit momentum weightdecay maxgradnorm adambeta1 adambeta2
    optimrho optimepsilon labelsmooth pctteacherforcing samplingstrategy
    batching_strategy batching_max_duration"""
)
INHERITED = FEATURES | TARGETS | OPTIMISATION
"""What a fine-tuned model takes from the one that it starts from."""
FIXED = FEATURES | TARGETS | DECODER | _names("netoptim critoptim freeze lora dialect language input set")
"""What cannot change when a run is resumed."""

SUPPORTED = (PATHS | INHERITED | FIXED) | _names(
    """iter epochs seed nthread reportiters validbatchsize sampletarget linseg transdiag warmup lrcosine gamma stepsize
    lr_decay lr_decay_step minisz maxisz mintsz maxtsz saug_start_update saug_fmaskf saug_fmaskn saug_tmaskt saug_tmaskp
    saug_tmaskn fl_amp_use_mixed_precision device cachemb resume skipbad plot auxloss pretrainwindow maxword strict"""
)

UNSUPPORTED = {
    "sfx_config": ("", "there are no sound effects; SpecAugment is --saug_start_update"),
    "use_saug": ("false", "write --saug_start_update=0"),
    "linlr": ("-1", "the first updates use --lr"),
    "linlrcrit": ("-1", "the first updates use --lrcrit"),
    "noresample": ("false", "batches are shuffled in each epoch"),
    "garbage": ("false", "there is no garbage class"),
    "skipoov": ("false", "--skipbad leaves out the rows that cannot be spelled"),
    "unsup_train": ("", "there is no pseudo-labelling"),
    "trainaudio": ("", "there is no training on unlabelled audio"),
    "blobdata": ("false", "data comes from lists and tables"),
    "everstoredb": ("false", "data comes from lists and tables"),
    "world_size": ("1", "start several processes with torchrun"),
    "world_rank": ("0", "start several processes with torchrun"),
    "flagfile": ("", "give --flagsfile several times on the command line"),
    "fromenv": ("", "flags do not come from the environment"),
    "tryfromenv": ("", "flags do not come from the environment"),
}
"""Flags that would change the result, each with the one value that does not, and what to do instead."""

_LOGGING = """alsologtoemail alsologtostderr colorlogtostderr colorlogtostdout drop_log_memory log_backtrace_at log_dir
    log_link log_prefix log_utc_time log_year_in_prefix logbuflevel logbufsecs logcleansecs logemaillevel logfile_mode
    logmailer logtostderr logtostdout max_log_size minloglevel stderrthreshold stop_logging_if_full_disk
    timestamp_in_logfile_name symbolize_stacktrace v vmodule undefok tab_completion_columns tab_completion_word help
    helpfull helpmatch helpon helppackage helpshort helpxml version fl_log_level fl_vlog_level fl_log_mem_ops_interval
    pcttraineval itersave tag flagsfile"""
_MACHINE = """enable_distributed max_devices_per_node rndv_filepath fftcachesize memstepsize use_memcache
    fl_benchmark_mode fl_optim_mode fl_amp_scale_factor fl_amp_scale_factor_update_interval fl_amp_max_scale_factor"""
_OLD_DATA = "target listdata dataorder inputbinsize outputbinsize"
_DECODING = """am test show showletters logadd uselexicon isbeamdump smearing lmtype lm lm_vocab lm_memory emission_dir
    emission_queue_size sclite decodertype lmweight lmweight_low lmweight_high lmweight_step wordscore silscore
    silweight unkscore unkweight eosscore beamthreshold beamscore beamsize beamsizetoken maxload nthread_decoder
    nthread_decoder_am_forward hardselection softselection"""
_SEQ2SEQ = """smoothingtemperature attentionthreshold attndim attnconvchannel attnconvkernel leftwindowsize
    rightwindowsize gumbeltemperature"""
_FOR_THE_UNSUPPORTED = """sfx_start_update unsup_datadir ipl_maxisz ipl_maxtsz ipl_minisz
    ipl_mintsz ipl_relabel_epoch ipl_relabel_ratio ipl_seed_model_wer ipl_use_existing_pl"""
IRRELEVANT = _names(" ".join([_LOGGING, _MACHINE, _OLD_DATA, _DECODING, _SEQ2SEQ, _FOR_THE_UNSUPPORTED]))

KNOWN = SUPPORTED | IRRELEVANT | UNSUPPORTED.keys()

SWITCHES = OLD_SWITCHES | _names(
    """usewordpiece sqnorm lrcosine fl_amp_use_mixed_precision resume skipbad plot use_saug noresample eostoken garbage
    skipoov blobdata everstoredb alsologtostderr colorlogtostderr logtostderr itersave enable_distributed use_memcache
    fl_benchmark_mode listdata show showletters logadd uselexicon isbeamdump inputfeeding trainwithwindow
    ipl_use_existing_pl addseparator strict"""
)
"""The flags that are true or false, and so may stand alone."""
