"""Both engines against published values, through the whole of `extract`."""

import csv
import json
import re

import pytest
from helpers import shared

import clinfw
from clinfw.radiomics.with_mirp import Mirp
from clinfw.radiomics.with_pyradiomics import Pyradiomics

pytestmark = pytest.mark.slow
needs_mirp = pytest.mark.skipif(not Mirp.installed(), reason='needs the extra "radiomics"')
needs_pyradiomics = pytest.mark.skipif(not Pyradiomics.installed(), reason="needs pyradiomics")

PHANTOM = "ibsi-digital-phantom/phantom.nii.gz", "ibsi-digital-phantom/mask.nii.gz"
BRAIN = "pyradiomics-cases/brain1_image.nrrd", "pyradiomics-cases/brain1_label.nrrd"
MESH = {f"original_shape_{name}" for name in ("MeshVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity")}
# IBSI's names for the ways of merging matrices, by MIRP's.
MERGES = {
    **{"2d_avg": "2D_avg", "2d_s_mrg": "2D_comb", "2.5d_d_mrg": "2_5D_avg", "2.5d_v_mrg": "2_5D_comb"},
    **{"3d_avg": "3D_avg", "3d_v_mrg": "3D_comb", "2d": "2D", "2.5d": "2_5D", "3d": "3D"},
}
# MIRP's names for pyradiomics' features.
NAMES = {
    ("shape", "morph"): "MeshVolume=volume VoxelVolume=vol_approx SurfaceArea=area_mesh SurfaceVolumeRatio=av "
    "Sphericity=sphericity Maximum3DDiameter=diam MajorAxisLength=pca_maj_axis MinorAxisLength=pca_min_axis "
    "LeastAxisLength=pca_least_axis Elongation=pca_elongation Flatness=pca_flatness",
    ("firstorder", "stat"): "Mean=mean Variance=var Skewness=skew Kurtosis=kurt Median=median Minimum=min Maximum=max "
    "10Percentile=p10 90Percentile=p90 InterquartileRange=iqr Range=range MeanAbsoluteDeviation=mad "
    "RobustMeanAbsoluteDeviation=rmad Energy=energy_offset RootMeanSquared=rms_offset "
    "TotalEnergy=total_energy_offset",
    ("firstorder", "ih"): "Entropy=entropy Uniformity=uniformity",
    ("glcm", "cm"): "JointAverage=joint_avg SumAverage=sum_avg JointEntropy=joint_entr ClusterShade=clust_shade "
    "MaximumProbability=joint_max Idmn=inv_diff_mom_norm JointEnergy=energy Contrast=contrast Idn=inv_diff_norm "
    "DifferenceEntropy=diff_entr InverseVariance=inv_var DifferenceVariance=diff_var Idm=inv_diff_mom Id=inv_diff "
    "Correlation=corr Autocorrelation=auto_corr SumEntropy=sum_entr SumSquares=joint_var ClusterProminence=clust_prom "
    "Imc1=info_corr1 Imc2=info_corr2 DifferenceAverage=diff_avg ClusterTendency=clust_tend",
    ("glrlm", "rlm"): "ShortRunEmphasis=sre LongRunEmphasis=lre LowGrayLevelRunEmphasis=lgre RunEntropy=rl_entr "
    "HighGrayLevelRunEmphasis=hgre ShortRunLowGrayLevelEmphasis=srlge ShortRunHighGrayLevelEmphasis=srhge "
    "LongRunLowGrayLevelEmphasis=lrlge LongRunHighGrayLevelEmphasis=lrhge GrayLevelNonUniformity=glnu "
    "GrayLevelNonUniformityNormalized=glnu_norm RunLengthNonUniformity=rlnu RunLengthNonUniformityNormalized=rlnu_norm "
    "RunPercentage=r_perc GrayLevelVariance=gl_var RunVariance=rl_var",
    ("glszm", "szm"): "SmallAreaEmphasis=sze LargeAreaEmphasis=lze LowGrayLevelZoneEmphasis=lgze ZoneEntropy=zs_entr "
    "HighGrayLevelZoneEmphasis=hgze SmallAreaLowGrayLevelEmphasis=szlge SmallAreaHighGrayLevelEmphasis=szhge "
    "LargeAreaLowGrayLevelEmphasis=lzlge LargeAreaHighGrayLevelEmphasis=lzhge GrayLevelNonUniformity=glnu "
    "GrayLevelNonUniformityNormalized=glnu_norm SizeZoneNonUniformity=zsnu SizeZoneNonUniformityNormalized=zsnu_norm "
    "ZonePercentage=z_perc GrayLevelVariance=gl_var ZoneVariance=zs_var",
    ("gldm", "ngl"): "SmallDependenceEmphasis=lde LargeDependenceEmphasis=hde LowGrayLevelEmphasis=lgce "
    "HighGrayLevelEmphasis=hgce SmallDependenceLowGrayLevelEmphasis=ldlge SmallDependenceHighGrayLevelEmphasis=ldhge "
    "LargeDependenceLowGrayLevelEmphasis=hdlge LargeDependenceHighGrayLevelEmphasis=hdhge GrayLevelNonUniformity=glnu "
    "DependenceNonUniformity=dcnu DependenceNonUniformityNormalized=dcnu_norm GrayLevelVariance=gl_var "
    "DependenceVariance=dc_var DependenceEntropy=dc_entr",
    (
        "ngtdm",
        "ngt",
    ): "Coarseness=coarseness Contrast=contrast Busyness=busyness Complexity=complexity Strength=strength",
}


def extract(folder, files, settings=None, **options):
    image, mask = (shared(f"data/{name}") for name in files)
    (folder / "cases.csv").write_text(f"id,image,mask\na,{image},{mask}\n")
    if settings is not None:
        toml = "\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items())
        options["settings"] = folder / "settings"
        options["settings"].write_text(json.dumps(settings) if "engine" in options else toml)
    result = clinfw.extract(folder / "cases.csv", folder / "features.csv", **options)
    assert not result.failures
    return result.table.drop("id").row(0, named=True)


def rows(name):
    return list(csv.DictReader(shared(f"data/{name}").read_text("utf-8-sig").splitlines()))


def differing(found, expected, tolerance):
    return {name for name, value in found.items() if value != pytest.approx(expected[name], rel=tolerance)}


def baseline():
    classes = dict.fromkeys(kind for kind, _ in NAMES)
    table = [row for kind in classes for row in rows(f"pyradiomics-cases/baseline_{kind}.csv")]
    return {row["featureName"]: float(row["brain1"]) for row in table if row["featureName"].startswith("original_")}


@needs_mirp
def test_mirp_matches_the_ibsi_phantom(tmp_path):
    directional = ["2d_average", "2d_slice_merge", "2.5d_direction_merge", "2.5d_volume_merge"]
    settings = {
        "base_discretisation_method": "none",
        **{f"{kind}_spatial_method": [*directional, "3d_average", "3d_volume_merge"] for kind in ("glcm", "glrlm")},
        **{f"{kind}_spatial_method": ["2d", "2.5d", "3d"] for kind in ("glszm", "gldzm", "ngtdm", "ngldm")},
    }
    found = {}
    for name, value in extract(tmp_path, PHANTOM, settings, modality="ct").items():
        tag = re.sub(r"^mirp_|_d1(_a0\.0)?(?=_)", "", name)
        found[re.sub(r"(2|2\.5|3)d(_.*)?$", lambda merge: MERGES[merge[0]], tag)] = value
    published = rows("ibsi-digital-phantom/ibsi_1_reference_values_digital_phantom.csv")
    published = [row for row in published if row["reference value"]]
    assert len(published) == 482
    # The references have three significant digits, so a tolerance of 0 means equal when so rounded.
    expected = {
        row["tag"]: pytest.approx(float(row["reference value"]), abs=float(row["tolerance"]), rel=0)
        for row in published
    }
    assert {tag: float(f"{found[tag]:.3g}") for tag in expected} == expected


@needs_pyradiomics
def test_pyradiomics_matches_its_baseline_on_brain1(tmp_path):
    expected = baseline()
    classes = {name.split("_")[1]: [] for name in expected}
    classes["glcm"] = [name.split("_")[2] for name in expected if "_glcm_" in name]  # SumAverage only on request
    settings = {"setting": {"binWidth": 25, "voxelArrayShift": 2000}, "featureClass": classes}
    assert len(expected) == 107
    found = extract(tmp_path, BRAIN, settings, engine="pyradiomics")
    assert found.keys() == expected.keys()
    # Version 3.0.1 misses these four itself. Its own values, from RadiomicsFeatureExtractor().execute(image, label):
    assert differing(found, expected, 1e-6) == MESH
    assert found["original_shape_MeshVolume"] == pytest.approx(16147.51180013, rel=1e-9)
    assert found["original_shape_SurfaceArea"] == pytest.approx(6438.82160378, rel=1e-9)
    assert not differing(found, expected, 1e-3)


@needs_mirp
def test_mirp_matches_the_baseline_of_pyradiomics_where_they_define_a_feature_alike(tmp_path):
    settings = {
        **{"base_discretisation_method": "fixed_bin_size_pyradiomics", "base_discretisation_bin_width": 25.0},
        "stat_value_shift": 2000.0,
        **{"ibsi_compliant": False, "glcm_spatial_method": "3d_average", "glrlm_spatial_method": "3d_average"},
    }
    found = {re.sub(r"_(d1|3d|fbs|2000).*", "", name): v for name, v in extract(tmp_path, BRAIN, settings).items()}
    expected = baseline()
    ours = {
        f"original_{kind}_{name}": found[f"mirp_{family}_{mirp_name}"]
        for (kind, family), pairs in NAMES.items()
        for name, mirp_name in (pair.split("=") for pair in pairs.split())
    }
    ours["original_firstorder_Kurtosis"] += 3  # IBSI takes the excess
    for name in ("Major", "Minor", "Least"):  # MIRP's covariance of the 4,137 voxels divides by n - 1
        ours[f"original_shape_{name}AxisLength"] *= (4136 / 4137) ** 0.5
    assert len(ours) == 103
    assert differing(ours, expected, 1e-5) == MESH  # MIRP's voxels are in single precision
    assert not differing(ours, expected, 5e-3)


@pytest.mark.parametrize(
    ("engine", "volume", "bins"),
    [
        pytest.param("mirp", "mirp_morph_vol_approx", "mirp_ih_max_fbs_w25.0", marks=needs_mirp),
        pytest.param("pyradiomics", "original_shape_VoxelVolume", None, marks=needs_pyradiomics),
    ],
)
def test_default_resampling_keeps_a_region_that_touches_the_edge(tmp_path, engine, volume, bins):
    found = extract(tmp_path, PHANTOM, engine=engine, modality="ct")
    assert found[volume] == pytest.approx(592, rel=0.12)  # interpolation rounds off the corners
    assert bins is None or found[bins] == 41  # 1 to 6 HU, in bins of 25 from -1000


@pytest.mark.parametrize(
    ("options", "settings", "words"),
    [
        pytest.param({}, {"new_spacin": 1.0}, 'Did you mean "new_spacing"', marks=needs_mirp),
        pytest.param({}, {"new_spacing": 1.0}, "base_discretisation_method", marks=needs_mirp),
        pytest.param(
            {}, {"base_feature_families": "stat", "new_spacing": [[1], [2]]}, "several rows", marks=needs_mirp
        ),
        pytest.param({"engine": "pyradiomics"}, {"setting": {"binWidht": 5}}, "binWidht", marks=needs_pyradiomics),
        pytest.param({"engine": "pyradiomics"}, {"setting": {"label": 2}}, 'no label "2"', marks=needs_pyradiomics),
    ],
)
def test_bad_settings(tmp_path, options, settings, words):
    with pytest.raises(clinfw.InputError, match=words):
        extract(tmp_path, PHANTOM, settings, **options)
