from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eesgen
from eesgen.readers.ports import move_planes, parse_planes
from eesgen.readers.result import ResultOptions, read_results
from eesgen.records.setup import NOTHING_STATED
from eesgen.records.stack import Incidence

ETA = 376.730313
# S21 of every table below, at 10 and 11 GHz: −6.0206 dB at −60°, and −20 dB at 90°.
S21 = [0.25 - 0.4330127j, 0.1j]


def read(text, name="result.csv", **options):
    Path(name).write_text(text, encoding="utf-8")
    return read_results(Path(name), ResultOptions(**options), NOTHING_STATED)


def shunt(impedance_ohm, reference_ohm):
    """S of a sheet, from circuit theory."""
    s21 = 2 * impedance_ohm / (2 * impedance_ohm + reference_ohm)
    return np.array([[s21 - 1, s21], [s21, s21 - 1]])


def line(ghz, s):
    return f"{ghz} " + " ".join(f"{v.real:.12g} {v.imag:.12g}" for v in np.ravel(s)) + "\n"


TABLES = {
    "CST in blocks": """#Parameters = {a=1; Mesh Pass=3}
#"Frequency / GHz"\t"SZmin(1),Zmax(1) (2) [Magnitude]"
#-------------
10\t-6.0206
11\t-20
#Parameters = {a=1; Mesh Pass=3}
#"Frequency / GHz"\t"SZmin(1),Zmax(1) (2) [Phase in Degrees]"
#-------------
10\t-60
11\t90
""",
    "CST complex": """#"Frequency / GHz"\t"S2,1 [Re]"\t"S2,1 [Im]"\t"Ref.Imp. [Re]"\t"Ref.Imp. [Im]"
10\t0.25\t-0.4330127\t376.7\t0
11\t0\t0.1\t376.7\t0
""",
    "old CST": """   Frequency / MHz      S2(1),1(1)/abs,linear
-----------
   10000   0.5
   11000   0.1

   Frequency / MHz      S2(1),1(1)/arg,degrees
-----------
   10000   -60
   11000   90
""",
    "CST with commas": "Frequency / GHz,S2,1/abs,dB,S2,1/arg,degrees\n10,-6.0206,-60\n11,-20,90",
    "HFSS with a variable": """"w","Freq [GHz]","re(S(Bot:1,Top:1)) []","im(S(Bot:1,Top:1)) []"
2,10,0.25,-0.4330127
2,11,0,0.1
""",
    "HFSS variation": """"Freq [GHz]","mag(S(2,1)) [] - w='2'","ang_deg(S(2,1)) [rad] - w='2'"
10,0.5,-1.0471976
11,0.1,1.5707963
""",
    "HFSS complex": '"Freq [GHz]","S(2:1,1:1) []"\n10,0.25 - 0.4330127i\n11,0 + 0.1i\n',
    "Keysight": """!CSV A.01.01
!Date: Monday, May 06, 2024 10:00:00

BEGIN CH1_DATA
Freq(Hz),S21(DB),S21(DEG)
10000000000,-6.0206,-60
11000000000,-20,90
END
""",
    "Rohde & Schwarz": """# Version 1.00
#
freq[Hz];re:Trc1_S21;im:Trc1_S21;
1,0E+010;2,5E-001;-4,330127E-001;
1,1E+010;0;1,0E-001;
""",
    "units below, falling": "Frequency\tS21\tPhase\nGHz\tdB\t°\n11\t-20\t90\n10\t-6.0206\t-60\n",
    "spaces": "f (GHz) S21 (dB) S21_phase\n10 -6.0206 -60\n11 -20 90\n",
    "other columns": "note,GHz,1-mag(S21)^2,|S21|,arg S21 [deg]\na,10,0.75,0.5,-60\n,11,1,0.1,90",
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_as_programs_write_them(kind):
    (result,) = read(TABLES[kind])
    assert result.frequency_hz.tolist() == [10e9, 11e9]
    assert result.s[:, 1, 0] == pytest.approx(S21, abs=1e-6)
    assert np.isfinite(result.s).sum() == 2


def test_a_name_may_say_the_entry_or_the_polarisation():
    (result,) = read("GHz,re,im\n10,0.1,0.2\n", "S21_TM.csv")
    assert result.s[0, 3, 2] == 0.1 + 0.2j
    (result,) = read("# GHz S RI R 377\n" + line(10, shunt(90j, ETA)), "run_tm.s2p")
    assert result.s[0, 2:, 2:] == pytest.approx(shunt(90j, ETA))
    with pytest.raises(eesgen.BadInput, match="headings of frequency and S"):
        read("GHz,re,im\n10,0.1,0.2\n", "results12.csv")


def test_a_workbook_is_a_table_too():
    book = openpyxl.Workbook()
    for row in (["Week 3"], ["GHz", "S21 TM dB", "S21 TM deg"], [10, -6.0206, -60], [11, -20, 90]):
        book.active.append(row)
    book.save("result.xlsx")
    (result,) = read_results(Path("result.xlsx"), ResultOptions(), NOTHING_STATED)
    assert result.s[:, 3, 2] == pytest.approx(S21, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        '"theta_scan [deg]","Freq [GHz]","dB(S(2,1)) []"\n0,10,-20\n30,10,-40\n',
        """"Freq [GHz]","dB(S(2,1)) [] - theta='0deg'","dB(S(2,1)) [] - theta='30deg' phi='0deg'"
10,-20,-40""",
        "".join(
            f'#Parameters = {{phi=0; theta={theta}}}\n#"Freq / GHz"\t"S2,1 [dB]"\n10\t{level}\n'
            for theta, level in ((0, -20), (30, -40))
        ),
    ],
)
def test_a_table_may_sweep_the_angle(text):
    found = {result.incidence: result.magnitude[0, 1, 0] for result in read(text)}
    assert found == pytest.approx({Incidence(0): 0.1, Incidence(30): 0.01})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("10,-3\n11,-4\n", "headings of frequency and S"),
        ("Frequency,S21_dB\n10,-3\n", "no unit"),
        ("GHz,S21_dB\n1e308,-3\n", "past 1,000 THz"),
        ("GHz,S21\n10,0.5\n", "S21_dB, S21_mag or S21_re"),
        ("GHz,S21_dB,S21_phase\n10,-3,1.2\n11,-3,1.4\n", "S21_deg or S21_rad"),
        ("GHz,S21_dB\n10,30\n", "a loss is negative"),
        ("GHz,S21_re\n10,0.5\n", "only part of S"),
        ("w,GHz,S21_dB\n1,10,-3\n2,10,-4\n", "one run"),
        ("GHz,S21_dB,S21_deg\n10,-3,0\n11,-3\n", "Line 3 has 2 values"),
        ("GHz,S21_dB\n10,-3\n11,#DIV/0!\n", "Line 3 has '#DIV/0!'"),
        ("GHz,S21_dB,S21_deg\n10,-3,0\n,-3,0\n", "Line 3 has no frequency"),
        ("GHz,S21_dB,S21_deg\n10,-3,(45)\n", r"Line 2 has '\(45\)'"),
        ("GHz,S31_dB\n10,-3\n", "--ports"),
        ("GHz,S21_cross_dB\n10,-30\n", "headings of frequency and S"),
        (TABLES["CST complex"].replace("376.7", "50"), "renormalised to 50 ohm"),
        ("GHz,S21_dB\n" + "".join(f"{n},-3\n" for n in range(1, 20_003)), "limit is 20,001"),
    ],
    ids=lambda value: value[:30],
)
def test_a_table_that_leaves_doubt_is_refused(text, cause):
    with pytest.raises(eesgen.BadInput, match=cause):
        read(text)


FORMS = {
    "dB deg": lambda s: (20 * np.log10(abs(s)), np.angle(s, deg=True)),
    "mag rad": lambda s: (abs(s), np.angle(s)),
    "re im": lambda s: (s.real, s.imag),
}


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    forms=st.sampled_from(list(FORMS)),
    heading=st.sampled_from(["S{}{}_{}", "S{},{} [{}]", '"{2}(S({0},{1})) []"']),
    marks=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("   ", ".")]),
    unit=st.sampled_from([("Hz", 1), ("MHz", 1e6), ("GHz", 1e9)]),
)
def test_any_table_of_two_ports_comes_back(seed, forms, heading, marks, unit):
    random = np.random.default_rng(seed)
    s = random.uniform(-0.5, 0.5, (4, 2, 2, 2)).view(complex)[..., 0]
    frequency_hz = np.sort(random.uniform(1e9, 5e10, 4))
    columns = {f"Freq [{unit[0]}]": frequency_hz / unit[1]}
    for out, into in np.ndindex(2, 2):
        names = (heading.format(out + 1, into + 1, form) for form in forms.split())
        columns.update(zip(names, FORMS[forms](s[:, out, into]), strict=True))
    names = random.permutation(list(columns))
    rows = np.transpose([columns[name] for name in names]).tolist()
    lines = [marks[0].join(map(repr, row)).replace(".", marks[1]) for row in rows]
    (result,) = read("\n".join([marks[0].join(names), *lines]))
    assert result.frequency_hz == pytest.approx(frequency_hz)
    assert result.s[:, :2, :2] == pytest.approx(s)


def test_hfss_touchstone_2_is_converted_from_its_reference():
    text = (
        "[Version] 2.0\n! Touchstone file exported from Ansys Full-Wave Spice\n# GHZ S RI R 1\n"
        "! Port[1] = FloquetPort1:1\n! Port[2] = FloquetPort2:1\n[Number of Ports] 2\n"
        "[Two-Port Data Order] 21_12\n[Number of Frequencies] 1\n[Matrix Format] Lower\n"
        "[Reference]\n 50 ! Port[1]\n 50 ! Port[2]\n"
        "[Begin Information]\nby the lab, 3 May\n[End Information]\n[Network Data]\n"
        f"{line(10, shunt(1.7j, 50)[np.tril_indices(2)])}[End]\n"
    )
    (result,) = read(text, "result.ts")
    assert result.s[0, :2, :2] == pytest.approx(shunt(1.7j, ETA))
    assert 20 * np.log10(result.magnitude[0, 1, 0]) == pytest.approx(-41, abs=0.2)
    (nominal,) = read(text, "result.ts", impedance="nominal")
    assert nominal.s[0, :2, :2] == pytest.approx(shunt(1.7j, 50))


def test_a_header_of_release_0_2_means_the_materials_of_that_release():
    text = (
        "! eesgen 0.2.0, design 9:0x42\n! Period: 4.5mm\n"
        "! Incidence: normal incidence; corners joined\n"
        "! Stack: superstrate glass:4mm, substrate RO3010:1mm + air:2mm, ground plane, 50 ohm/sq\n"
        "# Hz S RI R 376.730313\n1e10 0.5 0\n"
    )
    header = read(text, "result.s1p")[0].header
    assert (header.design, header.corners) == ("9:0x42", "joined")
    assert header.lattice_m == (4.5e-3, 4.5e-3)
    assert [layer.permittivity for layer in header.stack.layers] == [6.31, 10.2, 1]
    assert header.stack.ground and header.stack.sheet_resistance_ohm == 50


def test_cst_states_its_angle_which_sets_the_wave_impedance():
    header = "! TOUCHSTONE file generated by CST Studio Suite\n! Parameters = {theta=60; phi=90}\n"
    header += '! Touchstone port 1 = CST MWS port 2 ("Zmin") mode 2\n'
    header += '! Touchstone port 2 = CST MWS port 1 ("Zmax") mode 2\n'
    text = f"{header}# S RI THz R 50\n{line(0.5, shunt(90j, 50))}"
    (result,) = read(text, "result.s2p", impedance="real")
    assert (result.incidence, result.frequency_hz[0]) == (Incidence(60, 90), 0.5e12)
    assert result.s[0, 2:, 2:] == pytest.approx(shunt(90j, ETA / 2))
    (result,) = read(text.replace("R 50", "R 0"), "result.s2p")
    assert result.s[0, 2:, 2:] == pytest.approx(shunt(90j, 50))


@pytest.mark.parametrize(
    ("variables", "incidence"),
    [
        ("", Incidence(60)),
        ("! Variables:\n!\tPhi_scan = 45deg\n!\ttheta = 90deg - tilt\n", Incidence(60, 45)),
    ],
)
def test_hfss_states_its_angle_by_variables_or_impedances(variables, incidence):
    text = (
        f"! Touchstone file exported from HFSS 2024.2.0\n{variables}!Data is not renormalized\n"
        f"# GHZ S RI\n! Port[1] = P:1\n! Port[2] = P:2\n{line(10, np.eye(2))}"
        f"! Gamma 0 100 0 100\n! Port Impedance {2 * ETA} 0 {ETA / 2} 0\n"
    )
    (result,) = read(text, "result.s2p")
    assert result.incidence == incidence
    assert result.s[0, ::2, ::2] == pytest.approx(np.eye(2))
    with pytest.raises(eesgen.BadInput, match="its name says otherwise"):
        read(text, "result_theta30.s2p")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# GHz Z RI R 50\n" + line(10, np.eye(2)), "Z-parameters"),
        ("# GHz S RI R 50\n" + line(11, np.eye(2)) + line(10, np.eye(2)), "don't rise"),
        ("[Version] 2.0\n# GHz S RI\n[Number of Ports] 100000\n", "limit of 99 ports"),
        ('! eesgen setup: {"sheets": 2}\n# GHz S RI\n' + line(10, np.eye(2)), "later eesgen"),
    ],
)
def test_bad_touchstone_is_refused(text, cause):
    with pytest.raises(eesgen.BadInput, match=cause):
        read(text, "result.s2p")


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_result_is_refused_or_read_and_never_crashes(data):
    samples = sorted((Path(__file__).parent / "inputs").glob("*_9_0x7001.*"))
    sample = data.draw(st.sampled_from(samples))
    text = sample.read_text(encoding="utf-8")
    start = data.draw(st.integers(0, len(text)))
    stray = data.draw(st.text('0123456789 ,;.-e"\n#![]()S', max_size=4))
    with suppress(eesgen.BadInput):
        damaged = text[:start] + stray + text[start + data.draw(st.integers(0, 30)) :]
        for result in read(damaged, sample.name, impedance="nominal"):
            assert np.all(np.diff(result.frequency_hz) > 0) and np.isfinite(result.magnitude).any()


def test_planes_move_as_a_layer_of_air_does():
    setup = {"period": "4mm", "freq": [8e9, 12e9], "theta": 40, "workers": 1}
    bare = eesgen.simulate("9:0x7001", **setup)
    spaced = eesgen.simulate("9:0x7001", superstrate="air:6mm", substrate="air:2mm", **setup)
    moved = move_planes(bare.s, bare.frequency_hz, 40, parse_planes("6mm,2mm"))
    assert moved == pytest.approx(spaced.s, abs=2e-3)
    back = move_planes(moved, bare.frequency_hz, 40, parse_planes(["-6mm", -0.002]))
    assert back == pytest.approx(bare.s)


@pytest.mark.parametrize("planes", ["0,2mm", "6", "1mm,2mm,3mm", "1km", [True]])
def test_planes_that_leave_doubt_are_refused(planes):
    with pytest.raises(eesgen.BadInput):
        ResultOptions(planes=planes)


def test_an_angle_in_a_name_is_not_taken_for_the_normal():
    text = "# GHz S RI R 377\n" + line(10, shunt(90j, ETA))
    with pytest.raises(eesgen.BadInput, match="theta45_phi0"):
        read(text, "9_0x1a2b_45deg.s2p")
    assert read(text, "9_0x1a2b_0deg.s2p")[0].incidence.theta_deg == 0
    assert read(text, "9_0x1a2b_theta22,5deg.s2p")[0].incidence.theta_deg == 22.5


def test_a_field_solver_that_states_50_ohm_is_asked_whether_it_means_it():
    text = "! Written by COMSOL 6.2\n# GHz S RI R 50\n" + line(10, shunt(90j, 50))
    with pytest.raises(eesgen.BadInput, match="--impedance real"):
        read(text, "run.s2p")
    (result,) = read(text, "run.s2p", impedance="real")
    assert result.s[0, :2, :2] == pytest.approx(shunt(90j, ETA), abs=1e-5)
