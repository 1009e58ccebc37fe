"""Fuzz one of eesgen's own parsers, out of which only BadInput may come. Needs atheris.

    python tests/fuzz.py TARGET [SECONDS]

It prints each place that raised anything else or took over a second, with the shortest input found,
and then exits with status 1. pytest doesn't collect it.
"""

import os
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["eesgen"]):
    from eesgen import BadInput, Batch, Setup
    from eesgen.api.check import CheckRequest
    from eesgen.api.design import DesignRequest
    from eesgen.api.simulate import simulate
    from eesgen.exports.placement import Placement
    from eesgen.exports.request import ExportRequest
    from eesgen.job import Job
    from eesgen.readers import layout_map
    from eesgen.readers.inputs import Reading
    from eesgen.readers.pattern_files import read_patterns
    from eesgen.readers.result import ResultOptions, read_results

INPUTS = Path(__file__).resolve().parent / "readers/inputs"
DESIGNS = Batch.from_codes([0x1A2B, 0x42, 0x5AB3], 9)
SLOW_SECONDS = 1

# A regular expression gives the fuzzer no coverage to follow, so it is told the words.
WORDS = """nan inf -0 1e999 1e-999 1e308 99999999999999999999 0x 1_0 ² ٣ − – ± +- ° µm Ω
… # % ; | / \\
" ' [ ] { } = ~ : , . x to deg dB GHz MHz mm um mil ohm sheet film ground none copper pec foam glass
FR4 TE TM RHCP LHCP json: true 9:0x1a2b 9:h0123456789abcdef code row S21 S11 Freq mag phase re im
dB(S(1,1)) theta phi array( ]) sep=;"""

QUANTITIES = """period=4.5mm|period=10x12 mil|etch=-15um|theta=0-60:5|phi=0,45|freq=500MHz-2GHz
freq=2,45GHz|points=11|pixels=8x5|select=0-1,2|tile=20x10|planes=6mm,-2mm|phases_at=28GHz:TM
border=0|holes=1/8in|sheet_resistance=50|drawing_layer=A+B"""
LAYERS = """layers=sheet:copper:35um\nlayers=RO4003C:0.203mm\nlayers=sheet:50ohm/sq\nlayers=air:1mm
layers=film:377ohm\nlayers=3.55,0.0027:8mil\nlayers=ground|substrate=glass (6.2,0.01):4mm
metal=1.5e6:8um|process=print\nsheet_resistance=5|layers=sheet:20-300ohm
layers=foam:3-8mm\nlayers=RO4003C:0.203/0.508mm\nlayers=ground|period=8-14mm"""
SPECS = """stopbands=27.5-28.5GHz:20dB:TE\npassbands=37GHz:-1,5dB|match=9-11GHz:15dB:RHCP
phase=5.7-5.9GHz:0+-90deg|convert=8-18GHz:0.5dB|circular=20-30GHz:3dB:1dB|theta=40-50\nabsorb=1GHz:9dB
states=27.5-28.5GHz:4:15deg|reflect=1-2GHz:1dB\nmin_fill=0.9\nmax_theta=30"""
JOBS = """stop = ["28GHz:20dB"]\nlayer = ["sheet", "FR4:1mm"]\nn = 2\nislands = false
max-theta = 1.5\nknown = 'a\\b.h5'
model = "~/m.onnx"\noutput = "o.h5"|period = 8mm|[a]\nb = 1|select = [0, 1]
metal = 'json:{"conductivity_s_m": 1e6, "thickness_m": 1e-6}'|designs = "9:0x1"\npixels = [8, 5]"""
MAPS = '0,1,\n#2,9:0x42,nan|sep=;\n1,5;90°\n-45 deg;"0"|# note\n0 1\n2 1|,0,1\n0,1,1\n1,0,0'


def given_in(data):
    """Lines of `name=text`, as the command line would pass them on."""
    given = {}
    for line in data.decode(errors="replace").split("\n"):
        name, _, text = line.partition("=")
        given.setdefault(name, []).append(text)
    return given


def request_of(kind, data, **fixed):
    declared = kind.declared()
    known = {name: texts for name, texts in given_in(data).items() if name in declared}
    typed = {
        name: texts if declared[name].repeatable else texts[0] for name, texts in known.items()
    }
    return kind(**typed | fixed)


def quantities(data):
    kind = "gds" if b"tile" in data else "fab" if b"o" in data[:2] else "csv"
    request = request_of(ExportRequest, data, designs="9:0x1", format=kind)
    request.applied_to(Setup()).in_words()
    request.selected_rows(3)
    request.laid_out(None)


def designed(request):
    brief = request.brief(None)
    request.repeating("design", brief.setup, brief.criteria).toml(Path())


def layers(data):
    designed(request_of(DesignRequest, data, reflect="28GHz:1dB"))
    str(request_of(simulate.request_type, data, designs="9:0x1").applied_to(Setup()).stack)


def specs(data):
    request = request_of(CheckRequest, data, designs="9:0x1")
    request.repeating("check", Setup(), request.criteria(Setup())).toml(Path())
    designed(request_of(DesignRequest, data, substrate="FR4:1mm", ground=len(data) % 2))


def saved(data, name):
    Path(name).unlink(missing_ok=True)
    Path(name).write_bytes(data)
    return Path(name)


def jobs(data):
    kind = CheckRequest if b"designs" in data else DesignRequest
    job = Job("design", kind(**kind.expanded({"job": saved(data, "job.toml")})))
    job.toml(Path())
    job.command_line()


def maps(data):
    file = saved(data, "map.csv")
    if len(data) % 2:
        layout_map.converted(layout_map.read_map(file), layout_map.degrees, 0)
    Placement.of(DESIGNS, ExportRequest(designs="9:0x1", format="gds", layout=file))


def patterns(data):
    read_patterns(saved(data, "cell.csv"), Reading())


def results(data):
    read_results(saved(data, "9_0x7001.csv"), ResultOptions(), Setup())


def samples(*globs):
    files = (file for glob in globs for file in INPUTS.glob(glob))
    return [file.read_bytes() for file in files]


def split(text):
    return [each.encode() for each in text.split("|")]


TARGETS = {
    quantities: split(QUANTITIES.replace("\n", "|")),
    layers: split(LAYERS),
    specs: split(SPECS),
    jobs: split(JOBS),
    maps: split(MAPS),
    patterns: samples("[!t]*.csv", "[!t]*.txt", "text_*", "three_*"),
    results: samples("table_*"),
}


def fuzz(target, seconds):
    found, runs, folder = {}, [0], tempfile.mkdtemp()

    def note(place, data):
        found[place] = min(found.get(place, data), data, key=len)

    def try_one(data):
        runs[0] += 1
        start = time.process_time()
        try:
            target(data)
        except BadInput:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "eesgen" in frame.filename][-1:] or frames
            note(f"{type(error).__name__} at {last[-1].filename}:{last[-1].lineno}", data)
        if time.process_time() - start > SLOW_SECONDS:
            note("slow", data)
        if time.process_time() > end:
            # libFuzzer never returns, and runs no exit handlers.
            for place, shortest in found.items():
                print(f"{place}\n    {shortest!r}")
            print(f"{target.__name__}: {runs[0]:,} inputs, {len(found)} faults", flush=True)
            shutil.rmtree(folder)
            os._exit(bool(found))

    os.chdir(folder)
    Path("corpus").mkdir()
    for number, seed in enumerate(TARGETS[target]):
        Path("corpus", str(number)).write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS.split())
    Path("words").write_text("".join(f'"{word}"\n' for word in escaped))
    # A user would see NumPy's warnings on the terminal.
    warnings.simplefilter("error", RuntimeWarning)
    end = time.process_time() + seconds
    atheris.Setup([sys.argv[0], "corpus", "-dict=words", "-max_len=2000", "-verbosity=0"], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    by_name = {target.__name__: target for target in TARGETS}
    if sys.argv[1:2] not in ([name] for name in by_name):
        sys.exit(f"{__doc__}\nThe targets are {', '.join(by_name)}.")
    fuzz(by_name[sys.argv[1]], float(sys.argv[2]) if sys.argv[2:] else 120)
